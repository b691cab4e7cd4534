"""TLS and the ways to sign in, on a node that takes nothing in the clear."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pyodbc
import pytest
from node import BRACED_PASSWORD, LIBRARY, PROGRAM, REPOSITORY, SLOW, Node, run

ADMIN = f"UID=admin;PWD={BRACED_PASSWORD}"


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    run(REPOSITORY / "tests/certificates.sh", folder)
    files = ["--tls-cert", folder / "node.pem", "--tls-key", folder / "node.key", "--tls-client-ca", folder / "ca.pem"]
    node = Node(folder, "--plaintext", "never", *files)
    yield node
    node.kill()


def connect(node, keywords):
    """Each `$` stands for the folder of the certificates."""
    string = f"Driver={LIBRARY};Server={node.address};" + keywords.replace("$", f"{node.folder}/")
    return closing(pyodbc.connect(string, autocommit=True))


def user(node, keywords):
    with connect(node, keywords) as connection:
        return connection.execute("SELECT current_user").fetchval()


def test_a_node_is_believed_by_its_authority_or_its_fingerprint(strict):
    printed = run("openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in", strict.folder / "node.pem").stdout
    for keywords in ("TLS_CA=$ca.pem", "tls_fingerprint=" + printed.strip().split("=")[1]):
        assert user(strict, f"{ADMIN};{keywords}") == "admin"


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ("tls=false", "takes only TLS"),
        ("tls=true", "no trusted authority"),
        ("tls_ca=$stranger.pem", "no trusted authority"),
        ("tls_ca=$ca.pem;tls_name=keyway.test", "keyway.test"),
        ("tls_fingerprint=" + "0" * 64, "another fingerprint"),
    ],
)
def test_a_node_is_believed_by_nothing_else(strict, keywords, cause):
    with pytest.raises(pyodbc.OperationalError, match=f"08001.*{cause}"):
        user(strict, f"{ADMIN};{keywords}")


def test_a_certificate_or_a_token_signs_in_also_through_a_dsn(strict):
    with connect(strict, "tls_ca=$ca.pem;tls_cert=$admin.pem;tls_key=$admin.key") as admin:
        admin.execute("CREATE USER ann")
        token = admin.execute("CREATE TOKEN t FOR ann").fetchval()
    install = [PROGRAM, "odbc", "install", "--system", "--library", LIBRARY, "--dsn", "strict", "--url"]
    url = f"keyway://{strict.address}/?tls_ca=ca.pem"
    assert run(*install, f"{url}&token={token}", cwd=strict.folder, check=False).returncode != 0
    run(*install, url, cwd=strict.folder)
    with closing(pyodbc.connect(f"DSN=strict;token={token}")) as ann:
        assert ann.execute("SELECT current_user").fetchval() == "ann"


def test_a_long_result_streams_and_a_slow_one_is_cancelled(strict):
    with connect(strict, f"{ADMIN};tls_ca=$ca.pem") as connection, ThreadPoolExecutor() as pool:
        cursor = connection.execute("SELECT n, repeat('x', 200) FROM generate_series(1, 20000) s(n)")
        assert [row[0] for row in cursor] == list(range(1, 20001))
        slow = pool.submit(cursor.execute, SLOW)
        # A cancel just after the failure would clear its diagnostics.
        while wait([slow], 0.2).not_done:
            cursor.cancel()
        assert slow.exception().args[0] == "HY008"
