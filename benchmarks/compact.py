#!/usr/bin/env python3
"""Compact recordings beside plain ones: their size, kills, work for the file system, and the time to analyze them."""
import argparse
import json
import os
import random
import re
import shutil
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Union

from analysis import BUILD, EVENTS_PER_RING_ROUND, MPIANALYZE, interleaved, report

MPIRECORD = BUILD / "bin/mpirecord"
BENCH = BUILD / "programs/openmpi/bench"
MELT = Path("/usr/share/lammps/examples/melt/in.melt")
DATA_CALLS = {"read", "write", "pread64", "pwrite64", "lseek", "fdatasync", "execve"}

Word = Union[str, Path]


def launcher(ranks: int) -> list[Word]:
    crowded = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    return ["timeout", "300", shutil.which("mpirun.openmpi") or "mpirun", "-n", str(ranks), "--allow-run-as-root",
            *(crowded if ranks > len(os.sched_getaffinity(0)) else [])]


def record(output: Path, mode: str, ranks: int, *command: Word) -> Path:
    subprocess.run([*launcher(ranks), MPIRECORD, "--mode", mode, "-o", output, *command], cwd=output.parent,
                   check=True, capture_output=True)
    return output


def export(trace: Path) -> Path:
    copy = trace.with_name(trace.name + "-export")
    subprocess.run([MPIANALYZE, "export", trace, "--otf2", copy], check=True, capture_output=True)
    return copy


def results(trace: Path, *options: str) -> dict[str, Any]:
    """Without what only says where they come from."""
    return {key: value for key, value in json.loads(report(trace, *options)).items()
            if key not in ("mode", "clocks", "trace")}


def bytes_in(directory: Path, pattern: str = "*") -> int:
    return sum(path.stat().st_size for path in directory.rglob(pattern) if path.is_file())


def size(directory: Path) -> None:
    longer = directory / "in.melt"
    longer.write_text(re.sub(r"^run\s+\d+", "run 5000", MELT.read_text(), flags=re.MULTILINE))
    [xdlu] = Path("/usr/lib").glob("*/scalapack/openmpi-tests/xdlu")
    shutil.copy(xdlu.with_name("LU.dat"), directory)
    cases: list[tuple[str, int, list[Word]]] = [
        ("LAMMPS melt, 5,000 steps", 2, ["lmp", "-log", "none", "-in", longer]),
        ("LAMMPS melt, 250 steps", 2, ["lmp", "-log", "none", "-in", MELT]), ("xdlu", 4, [xdlu])]
    for number, (name, ranks, command) in enumerate(cases):
        trace = record(directory / f"size{number}", "compact", ranks, *command)
        own, plain = results(trace), export(trace)
        calls = sum(function["count"] for function in own["calls"].values())
        print(f"{name}, {calls:,} calls: {bytes_in(trace) / calls:.2f} bytes a call in all, "
              f"{bytes_in(trace, '*.blocks') / calls:.2f} in events; as OTF2 {bytes_in(plain) / calls:.1f}, or "
              f"{bytes_in(plain) / bytes_in(trace):.1f}x; same report as its export: {own == results(plain)}")
        shutil.rmtree(plain)


def kills(directory: Path) -> None:
    """The rank spends most of its time in the recorder, so many kills fall inside a merge, a packing or a write."""
    def progress() -> tuple[int, ...]:
        return struct.unpack("qq", counter.read_bytes().ljust(16, b"\0")) if counter.exists() else (0, 0)

    chance, counter, trace, turns, lost = random.Random(2026), directory / "count.0", directory / "killed", 200, 0
    command: list[Word] = [MPIRECORD, "--mode", "compact", "-o", trace, BUILD / "programs/mpich/counted", str(10**12)]
    for _ in range(turns):
        with subprocess.Popen(command, cwd=directory) as job:
            while progress()[1] == 0 and job.poll() is None:
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.02))
            job.kill()
        output = subprocess.run([MPIANALYZE, trace, "--json", "-"], check=True, capture_output=True).stdout
        lost += json.loads(output)["messages"]["matched"] - progress()[0] not in (0, 1)
        shutil.rmtree(trace)
        counter.unlink()
    print(f"{lost} of {turns} kills at seeded instants lost a finished call")


def metadata(directory: Path) -> None:
    """Every system call of the job that names the output or a descriptor in it, other than to move data."""
    def count(mode: str, ranks: int, scratch: bool, seconds: int = 0) -> int:
        shared, log = directory / "shared", directory / "calls"
        shared.mkdir()
        flags: list[Word] = ["--scratch", directory / "node"] if scratch else []
        program: list[Word] = [BUILD / "programs/openmpi/footprint", "3000"]
        if seconds:
            program = ["/usr/bin/python3", "-c", f"import time, mpi4py.MPI; time.sleep({seconds})"]
        subprocess.run(["strace", "-f", "--seccomp-bpf", "-y", "-s", "0", "-o", log, "-e", "trace=%file,%desc",
                        *launcher(ranks), MPIRECORD, "--mode", mode, *flags, "-o", shared / "run", *program],
                       check=True, capture_output=True)
        shutil.rmtree(shared)
        calls = re.findall(rf"^\d+ +(\w+)\(.*{shared}", log.read_text(errors="replace"), re.MULTILINE)
        return sum(name not in DATA_CALLS for name in calls)

    for name, mode, scratch in (("compact", "compact", False), ("trace with --scratch", "trace", True),
                                ("trace", "trace", False)):
        few, many = count(mode, 2, scratch), count(mode, 8, scratch)
        each = (many - few) / 6
        longer = count(mode, 2, scratch, 6) - count(mode, 2, scratch, 1)
        print(f"{name}: {each:.1f} metadata operations a rank, {few - 2 * each:.0f} for the job and its one node, "
              f"and {longer / 5:.1f} a second with 2 ranks")


def traffic(directory: Path) -> None:
    """What reaches the output's file system from a rank that makes 10,000 calls a second."""
    seconds, log = 6, directory / "writes"
    paced = ("import time; from mpi4py import MPI; start = time.time(); token = bytearray(8)\n"
             f"for step in range({seconds * 100}):\n"
             "    for _ in range(100): MPI.COMM_WORLD.Sendrecv_replace(token, 0)\n"
             "    time.sleep(max(0, start + step / 100 - time.time()))")
    subprocess.run(["strace", "-ff", "--seccomp-bpf", "-y", "-s", "0", "-o", log, "-e", "trace=write,pwrite64",
                    *launcher(1), MPIRECORD, "--mode", "compact", "-o", directory / "run", "/usr/bin/python3",
                    "-c", paced], check=True, capture_output=True)
    calls = "".join(part.read_text(errors="replace") for part in directory.glob("writes.*"))
    for name, extension in (("blocks", "blocks"), ("mirrors", "mirror[01]")):
        sizes = [int(size) for size in re.findall(rf"\.{extension}>.* = (\d+)$", calls, re.MULTILINE)]
        print(f"{name}: {sum(sizes) / seconds / 1000:.0f} kB a second in {len(sizes) / seconds:.1f} writes")


def bytes_read(directory: Path, trace: Path, *options: str) -> int:
    log = directory / "reads"
    subprocess.run(["strace", "-ff", "-y", "-s", "0", "-o", log, "-e", "trace=pread64", MPIANALYZE, trace, *options],
                   check=True, capture_output=True)
    total = 0
    for part in directory.glob("reads.*"):
        total += sum(map(int, re.findall(r"\.(?:blocks|evt)>.* = (\d+)$", part.read_text(), re.MULTILINE)))
        part.unlink()
    return total


def uncached(trace: Path) -> float:
    for path in trace.rglob("*.*"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return interleaved([[MPIANALYZE, trace]], 1)[0].seconds


def reading(directory: Path) -> None:
    for ranks in (2, 16):
        rounds = str(int(round(10e6 / EVENTS_PER_RING_ROUND / ranks, -2)))
        compact = record(directory / f"ring{ranks}", "compact", ranks, BENCH, "ring", rounds)
        plain = export(compact)
        path = results(compact)["critical_path"]
        window = ["--from", f"{path['begin'] + 0.5 * path['length']:.6f}s",
                  "--to", f"{path['begin'] + 0.55 * path['length']:.6f}s"]
        peer, theirs, ours, their_part, our_part = (cost.seconds for cost in interleaved(
            [["otf2-print", "--silent", plain / "trace.otf2"], [MPIANALYZE, plain], [MPIANALYZE, compact],
             [MPIANALYZE, plain, *window], [MPIANALYZE, compact, *window]], 3))
        cold = [sorted(uncached(trace) for _ in range(3))[1] for trace in (compact, plain)]
        print(f"ring, {ranks} ranks, 10 M events: {ours:.2f} s, {ours / theirs:.2f}x the plain trace's and "
              f"{ours / peer:.2f}x otf2-print's; from the disk {cold[0] / cold[1]:.2f}x the plain trace's")
        print(f"  a window of 5%: {our_part:.2f} s, {our_part / their_part:.2f}x the plain trace's; it reads "
              f"{bytes_read(directory, compact, *window) / bytes_in(compact, '*.blocks'):.0%} of the blocks' bytes")
        shutil.rmtree(plain)


def main() -> None:
    measures = {measure.__name__: measure for measure in (size, kills, metadata, traffic, reading)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(measures)}; default all")
    arguments = parser.parse_args()
    if set(arguments.measures) - set(measures):
        parser.error(f"the measures are {', '.join(measures)}")
    for name in arguments.measures or measures:
        with tempfile.TemporaryDirectory() as scratch:
            measures[name](Path(scratch).resolve())


if __name__ == "__main__":
    main()
