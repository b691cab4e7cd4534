"""licences.py CRATE...: prints the licences of the libraries that these crates link, on any platform."""

import json
import re
import subprocess
import sys
from pathlib import Path

MANIFEST = Path(__file__).parents[1] / "Cargo.toml"
NOTICE = re.compile(r"(licen[cs]e|unlicense|copying|copyright|notice)([-_.].*)?(?<!\.rs)", re.IGNORECASE)
OPENING = """\
Keyway's programs and drivers contain Rust's standard library (MIT OR Apache-2.0) and some of the libraries below.
The source of each is on crates.io. The list is followed by the notices that they come with, each text once.
A library that comes with none is under the standard text of its licence, and the list names its authors.
"""


def cargo(*arguments: str) -> bytes:
    return subprocess.check_output(["cargo", *arguments, "--locked", "--manifest-path", MANIFEST])


def linked(crates: list[str]) -> set[str]:
    """Each as `NAME vVERSION`. Cargo's metadata alone would add the libraries of the tests."""
    packages = [f"--package={crate}" for crate in crates]
    tree = cargo("tree", *packages, "--target=all", "--edges=normal,no-proc-macro", "--prefix=none")
    return {" ".join(line.split()[:2]) for line in tree.decode().splitlines()}


def notices(folder: Path) -> list[bytes]:
    """From any depth, since a crate may bundle a C library."""
    files = (file for file in folder.rglob("*") if NOTICE.fullmatch(file.name) and file.is_file())
    return [file.read_bytes().strip() for file in sorted(files)]


def main(crates: list[str]) -> None:
    wanted, out = linked(crates), sys.stdout.buffer
    users: dict[bytes, list[str]] = {}
    out.write(f"{OPENING}\n".encode())
    for package in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        name = f"{package['name']} v{package['version']}"
        if not package["source"] or name not in wanted:
            continue
        texts = notices(Path(package["manifest_path"]).parent)
        if not texts and not package["license"]:
            sys.exit(f"{name} states no licence")
        authors = "" if texts else ", by " + (", ".join(package["authors"]) or "its contributors")
        out.write(f"{name}: {package['license'] or 'see its notice'}{authors}\n".encode())
        for text in dict.fromkeys(texts):
            users.setdefault(text, []).append(name)
    for text, names in users.items():
        out.write(f"\n{'=' * 80}\n{', '.join(names)}\n\n".encode() + text + b"\n")


if __name__ == "__main__":
    main(sys.argv[1:])
