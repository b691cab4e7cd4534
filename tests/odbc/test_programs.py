"""Clients that are programs of their own, and the library as a file."""

import json
import os
import re
from pathlib import Path

import pytest
from node import LIBRARY, PASSWORD, PROGRAM, REPOSITORY, run

HERE = Path(__file__).parent
VALGRIND = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"]


@pytest.mark.parametrize("shell", ["isql", "iusql"])
def test_the_shells_run_queries_and_list_tables(node, shell):
    script = "SELECT id, amount, day, at FROM kinds WHERE id = 1\nhelp\nhelp kinds\nSELECT * FROM nowhere\n"
    done = run(shell, "sample", "-b", "-v", "-d|", input=script)
    lines = done.stdout.splitlines()
    assert lines[0] == "1|60.00|1582-10-05|2024-03-10 02:30:00.000001"
    assert "|sample|shouted|VIEW|" in lines
    assert any(line.startswith("|sample|kinds|day|") and "|date|10|" in line for line in lines)
    assert '[Keyway]there is no table "nowhere"' in done.stdout


def test_isql_signs_in_and_shows_utf8(node):
    done = run("isql", "sample", "admin", PASSWORD, "-b", "-d|", input="SELECT current_user, 'Golestān 😀'\n")
    assert done.stdout.strip() == "admin|Golestān 😀"


def test_php_binds_text_for_every_type_and_reads_long_text(node):
    assert json.loads(run("php", HERE / "pdo.php").stdout) == {
        "typed": [["😀" * 9, "-0.05", "2024-02-29", "0"]],
        "null": [["3", None]],
        "long": True,
        "in transaction": "6204",
        "as literals": ["1", "12", "1", "23", "", "123", "123", "123", "2", "1", "1"],
        "no number": "22018",
    }


def test_odbc_api_passes_its_tests(node):
    assert "4 passed" in run("cargo", "test", "--locked", "--manifest-path", HERE / "odbc-api/Cargo.toml").stdout


def compiled(folder, name, *libraries):
    run("cc", "-g", "-Wall", "-Wextra", "-Werror", "-o", folder / name, HERE / f"c/{name}.c", *libraries)
    return folder / name


@pytest.mark.parametrize("name", ["conversions", "buffers", "parameters", "descriptors", "tools"])
def test_calls_through_the_manager_are_right_and_clean_under_valgrind(node, tmp_path, name):
    run(*VALGRIND, compiled(tmp_path, name, "-lodbc"), node.string("sample"))


def test_misuse_is_refused_with_no_manager_in_between(node, tmp_path):
    run(*VALGRIND, compiled(tmp_path, "misuse", LIBRARY), node.string("sample"))


def test_loading_and_unloading_leaves_nothing_behind(node, tmp_path):
    run(*VALGRIND, compiled(tmp_path, "reload"), node.string("sample"), LIBRARY)


def value_lines():
    """The input of c/values.c."""
    lines = ""
    for case in map(json.loads, (REPOSITORY / "tests/cases/values.jsonl").read_text().splitlines()):
        text = case["text"]
        # ODBC has its own text for bits and binary.
        if text is not None and case["type"] in ("boolean", "bytea"):
            text = {"true": "1", "false": "0"}.get(text, text[2:].upper())
        lines += f"{case['sql'].encode().hex()} {'null' if text is None else '=' + text.encode().hex()}\n"
    return lines


def test_the_shared_values_read_as_their_text_and_bind_back(node, tmp_path):
    lines = value_lines()
    done = run(compiled(tmp_path, "values", "-lodbc"), node.string("sample"), input=lines)
    assert int(done.stdout) == lines.count("\n")


def test_the_library_is_small_and_needs_no_driver_manager():
    assert os.path.getsize(LIBRARY) <= 6_000_000
    assert "odbc" not in "".join(re.findall(r"NEEDED.*", run("readelf", "-d", LIBRARY).stdout))
    assert " SQL" not in run("readelf", "--relocs", "--wide", LIBRARY).stdout, "an export calls another"


def private(tmp_path):
    (tmp_path / "etc").mkdir()
    return os.environ | {"HOME": tmp_path, "ODBCSYSINI": tmp_path / "etc", "ODBCINI": tmp_path / ".odbc.ini"}


def test_install_finds_the_library_and_registers_it_for_the_user_alone(node, tmp_path):
    environment = private(tmp_path)
    for file, place in ((PROGRAM, "bin/keyway"), (LIBRARY, "lib/libkeyway_odbc.so")):
        run("install", "-D", file, tmp_path / place)
    (tmp_path / ".odbc.ini").write_text("[other]\nDriver = Other\n")
    for location in ("world?user=nobody", "sample"):
        run(tmp_path / "bin/keyway", "odbc", "install", "--url", f"keyway://{node.address}/{location}", env=environment)
    assert run("isql", "keyway", "-b", "-d|", input="SELECT count(*) FROM kinds\n", env=environment).stdout == "3\n"
    assert "[other]" in (tmp_path / ".odbc.ini").read_text()
    assert not any(file.read_text() for file in (tmp_path / "etc").iterdir())


def test_install_refuses_what_it_cannot_store_and_changes_nothing(tmp_path):
    environment = private(tmp_path)
    for arguments, cause in [
        (["--library", tmp_path / "none.so"], "no driver at"),
        (["--library", LIBRARY, "--dsn", "a]b"], "name"),
        (["--library", LIBRARY, "--url", "keyway://admin:secret@localhost"], "password"),
        (["--library", LIBRARY, "--url", "keyway://localhost/a%0ADriver=b"], "cannot hold"),
        (["--library", LIBRARY, "--url", "keyway://localhost/a?key=b&key=c"], "one `key`"),
        (["--library", LIBRARY, "--url", "splout://localhost/a"], "keyway://"),
    ]:
        done = run(PROGRAM, "odbc", "install", *arguments, env=environment, check=False)
        assert done.returncode == 1 and cause in done.stderr and "secret" not in done.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["etc"]
