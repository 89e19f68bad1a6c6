"""Prints the licences of what is linked into the binary. Run it from the checkout, after a build."""

import os
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

REGISTRY = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/src"
LICENSE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.(rs|sh|py)$)", re.IGNORECASE)
HEADING = """\
Wimble is licensed under Apache-2.0. Its binary also holds:

- LLVM, under Apache-2.0 WITH LLVM-exception
- Rust's standard library, Copyright The Rust Project Contributors, under MIT OR Apache-2.0
- the console's JavaScript libraries
- those of the crates below that a build for this platform links. Each is unchanged, and its source is at
  https://crates.io/crates/NAME/VERSION
"""


def crates() -> list[Path]:
    """The folders of the locked crates that the server depends on. Cargo fetches none for other platforms."""
    locked = defaultdict(list)
    for package in tomllib.loads(Path("Cargo.lock").read_text())["package"]:
        locked[package["name"]].append(package)
    required = tomllib.loads(Path("server/Cargo.toml").read_text())["dependencies"]

    folders, seen, pending = [], set(), list(required)
    while pending:
        name, *version = pending.pop().split()[:2]
        for package in locked[name]:
            crate = f"{name}-{package['version']}"
            if crate in seen or version not in ([], [package["version"]]):
                continue
            seen.add(crate)
            if "source" in package:
                folder = next(REGISTRY.glob(f"*/{crate}"), None)
                if folder is None:
                    continue
                folders.append(folder)
            pending += package.get("dependencies", [])

    found = {folder.name for folder in folders}
    for name in required:
        if all("source" in it and f"{name}-{it['version']}" not in found for it in locked[name]):
            sys.exit(f"the source of {name} is not in {REGISTRY}; run 'cargo fetch --locked'")
    return sorted(folders, key=lambda folder: folder.name)


def license_files(crate: Path) -> Iterator[Path]:
    """A -sys crate keeps the licence of its C library in that library's folder."""
    files = crate.rglob("*") if "-sys-" in crate.name else crate.iterdir()
    return (file for file in sorted(files) if LICENSE_FILE.match(file.name) and file.is_file())


def main() -> None:
    holders = defaultdict(list)

    def add(holder: str, file: Path) -> None:
        holders[file.read_text(encoding="utf-8", errors="replace").strip()].append(holder)

    add("Wimble", Path("LICENSE"))
    add("LLVM", Path("/usr/share/doc/llvm-22-dev/copyright"))
    add("The console", Path("console/dist/licenses.txt"))
    print(HEADING)
    for crate in crates():
        package = tomllib.loads((crate / "Cargo.toml").read_text(encoding="utf-8"))["package"]
        authors = "".join(f"; {author}" for author in package.get("authors", []))
        print(f"  {package['name']} {package['version']}: {package.get('license', 'see below')}{authors}")
        for file in license_files(crate):
            add(f"{crate.name}/{file.relative_to(crate)}", file)
    for text, names in holders.items():
        print("", "=" * 80, *names, "=" * 80, text, sep="\n")


if __name__ == "__main__":
    main()
