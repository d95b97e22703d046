"""usage: tidy.py BUILD FILE...

Runs clang-tidy once on each unit that holds one of the files, in parallel. A pass is remembered under a hash of the
tool, its settings, the compile command and every file that the compiler reads, so only changes are checked again.
"""
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
PASSES = CACHE / "mpianalyze-tidy"
# install-deps puts a faster one there if it can.
TIDY = shutil.which("clang-tidy", path=CACHE / "mpianalyze-clang/bin") or "clang-tidy"


def compiler_flags(command: str) -> list[str]:
    """The flags of a compile command, without the files and what only GCC knows."""
    words = shlex.split(command)
    return [word for word in words[1:words.index("-o")] if word != "-fno-semantic-interposition"]


@cache
def clang_flags() -> list[str]:
    """A newer clang-tidy takes omp.h from the system's Clang, and finds deprecated calls in GCC's own headers."""
    own = subprocess.run(["clang", "-print-resource-dir"], capture_output=True, text=True, check=True).stdout.strip()
    return ["-idirafter", f"{own}/include", "-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]


@cache
def content_hash(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes().replace(bytes(SOURCE), b"")).digest()


def fingerprint(file: Path, flags: list[str], build: Path, version: bytes) -> str:
    rule = subprocess.run(["cc", *flags, "-M", str(file)], cwd=build, capture_output=True, text=True).stdout
    inputs = shlex.split(rule.replace("\\\n", " "))[1:]
    digest = hashlib.sha256(version + " ".join(flags).replace(str(SOURCE), "").encode())
    for path in [SOURCE / ".clang-tidy", file, *(build / name for name in inputs)]:
        digest.update(content_hash(path))
    return digest.hexdigest()


def members_of(file: Path) -> list[Path]:
    """The build joins most files of a folder into one that includes them."""
    names = re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE) if file.parent.name == "Unity" else []
    return [Path(name).resolve() for name in names]


def run_tidy(file: Path, flags: list[str], build: Path) -> tuple[bool, str]:
    result = subprocess.run([TIDY, "--quiet", f"--config-file={SOURCE}/.clang-tidy", str(file), "--", *flags,
                             *clang_flags()], cwd=build, capture_output=True, text=True)
    return result.returncode == 0, result.stdout or result.stderr


def run_tidy_on_members(unit: Path, flags: list[str], build: Path) -> tuple[bool, str]:
    """Some checks look only at the main file, so it gets the members' text. Messages get their own places back."""
    members, joined = members_of(unit), unit.with_suffix(".joined.cpp")
    lines = [(f"{member}:{number}", line) for member in members
             for number, line in enumerate(member.read_text().removesuffix("\n").split("\n"), 1)]
    joined.write_text("".join(f"{line}\n" for _, line in lines))
    clean, messages = run_tidy(joined, [*flags, "-iquote", str(members[0].parent)], build)
    return clean, re.sub(rf"{re.escape(str(joined))}:(\d+)", lambda place: lines[int(place[1]) - 1][0], messages)


def check(file: Path, flags: list[str], build: Path, version: bytes) -> bool:
    passed = PASSES / fingerprint(file, flags, build, version)
    if passed.exists():
        return True
    clean, messages = (run_tidy_on_members if members_of(file) else run_tidy)(file, flags, build)
    if clean:
        passed.touch()
    else:
        print(messages, flush=True)
    return clean


def nearest_command(file: Path, commands: dict[Path, str]) -> str:
    """A file that is not compiled by itself borrows from one beside it, or else the whole project's include paths."""
    if file in commands:
        return commands[file]
    for other, command in commands.items():
        if (other.parent, other.suffix) == (file.parent, file.suffix):
            return command
    words = [word for command in commands.values() for word in compiler_flags(command) if word.startswith("-I")]
    standard = ["-std=gnu++20"] if file.suffix == ".cpp" else []
    return shlex.join(["cc", *standard, *sorted(set(words)), "-o"])


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    version = subprocess.run([TIDY, "--version"], capture_output=True, check=True).stdout
    PASSES.mkdir(parents=True, exist_ok=True)
    units = {member: unit for unit in commands for member in members_of(unit)}
    files = sorted({units.get(file, file) for file in (Path(name).resolve() for name in sys.argv[2:])})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(
            lambda file: check(file, compiler_flags(nearest_command(file, commands)), build, version), files))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
