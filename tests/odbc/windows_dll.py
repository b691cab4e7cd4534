"""The tests in C on the Windows DLL, under Wine. `make test-install` runs them.

Wine 8's driver manager loads only Linux drivers, so they link straight to the DLL.
"""

import os
from pathlib import Path

import pytest
from node import run
from test_programs import HERE, value_lines

UNPACKED = Path(os.environ["KEYWAY_WINDOWS"])
LIB = UNPACKED / "lib"
DATA_SOURCE = r"HKCU\SOFTWARE\ODBC\ODBC.INI\sample"


@pytest.fixture(scope="module", autouse=True)
def wine(node):
    run("wineboot", "--init")
    compiled("wine_random", "bcryptprimitives.dll", "-shared")
    for name, value in (("Server", node.address), ("Tablespace", "sample")):
        run("wine", "reg", "add", DATA_SOURCE, "/v", name, "/d", value, "/f")
    yield
    run("wineserver", "--wait")


def compiled(name, output, *options):
    run("x86_64-w64-mingw32-gcc", "-Wall", "-Wextra", "-Werror", "-o", LIB / output, HERE / f"c/{name}.c", *options)
    return LIB / output


def run_test(name, node, **options):
    program = compiled(name, f"{name}.exe", LIB / "keyway_odbc.dll", "-DNO_MANAGER", "-D__USE_MINGW_ANSI_STDIO")
    return run("wine", program, f"Server={node.address};Tablespace=sample", **options)


@pytest.mark.parametrize("name", ["conversions", "buffers", "parameters", "descriptors", "tools", "misuse"])
def test_calls_are_right(node, name):
    run_test(name, node)


def test_the_shared_values_read_as_their_text_and_bind_back(node):
    assert int(run_test("values", node, input=value_lines()).stdout) == value_lines().count("\n")


def test_the_script_registers_the_driver_where_it_lies():
    run("wine", "cmd", "/c", "install-odbc.cmd", cwd=UNPACKED)
    registered = run("wine", "reg", "query", r"HKLM\SOFTWARE\ODBC\ODBCINST.INI", "/s").stdout
    assert rf"{UNPACKED.name}\lib\keyway_odbc.dll" in registered
    assert "Keyway    REG_SZ    Installed" in registered
