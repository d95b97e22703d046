"""usage: check_includes.py [--alone BUILD] FILE...

Fails if folders include each other, directly or in a ring, at any depth. With --alone it also compiles each file by
itself, which the build does not: it joins the files of a folder, and so hides a missing #include.
"""
import graphlib
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tidy import SOURCE, compiler_flags, members_of, nearest_command


def find_ring(files: list[Path]) -> list[Path]:
    uses: dict[Path, set[Path]] = defaultdict(set)
    for file in files:
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            if not (SOURCE / name).is_file():
                continue
            user, used = file.relative_to(SOURCE).parent, Path(name).parent
            if user != used:
                uses[user].add(used)
            # The same holds for the two folders that they are in, where their paths part.
            shared = len(Path(os.path.commonpath([user, used])).parts)
            if shared < min(len(user.parts), len(used.parts)):
                uses[Path(*user.parts[:shared + 1], "**")].add(Path(*used.parts[:shared + 1], "**"))
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def all_compile_alone(files: list[Path], build: Path) -> bool:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    commands.update({member: command for unit, command in commands.items() for member in members_of(unit)})

    def compiles(file: Path) -> bool:
        flags = compiler_flags(nearest_command(file.with_suffix(".cpp"), commands))
        return subprocess.run(["c++", *flags, "-w", "-fsyntax-only", "-x", "c++", file], cwd=build).returncode == 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(compiles, [file for file in files if file.suffix in (".cpp", ".hpp")])))


def main(words: list[str]) -> int:
    build = Path(words[1]).resolve() if words[:1] == ["--alone"] else None
    files = [Path(word).resolve() for word in (words[2:] if build else words)]
    if ring := find_ring(files):
        print("These folders include each other:", " -> ".join(map(str, ring)))
    return 1 if ring or (build and not all_compile_alone(files, build)) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
