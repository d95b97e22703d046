"""Compares MPI jobs on a machine whose speed drifts by more than they differ.

The jobs live side by side, and take turns at each line that they write: all but one are stopped. So the same step of
each is done within a fraction of a second, on the same cores.
"""
import os
import select
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Callable, NamedTuple, Optional

PATIENCE = 120


class Line(NamedTuple):
    text: str
    seconds: float  # for which the job has run since the line before


# From the words to put before each rank's command, and the file to write lines to, makes the job's command.
Launch = Callable[[list[str], Path], list[str]]


class Job:
    """Rank N runs on the Nth CPU. Only Open MPI is supported."""

    def __init__(self, launch: Launch, cleanup: ExitStack) -> None:
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        os.mkfifo(self.folder / "lines")
        self.pipe = os.open(self.folder / "lines", os.O_RDONLY | os.O_NONBLOCK)
        cleanup.callback(os.close, self.pipe)
        wrapper = ["sh", "-c", 'echo $$ >>"$0"; exec taskset -c "$OMPI_COMM_WORLD_RANK" "$@"', f"{self.folder}/ranks"]
        log = cleanup.enter_context((self.folder / "log").open("w"))
        self.process = subprocess.Popen(["timeout", str(PATIENCE), *launch(wrapper, self.folder / "lines")],
                                        stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder)
        self.ranks: list[int] = []
        cleanup.callback(self.end)
        self.lines: list[Line] = []
        self.unread = b""

    def tell_ranks(self, number: int) -> None:
        for rank in self.ranks:
            try:
                signal.pidfd_send_signal(rank, number)
            except ProcessLookupError:
                pass  # it has finished

    def read_line(self) -> Optional[str]:
        while b"\n" not in self.unread:
            if not select.select([self.pipe], [], [], PATIENCE)[0] or not (more := os.read(self.pipe, 1 << 16)):
                return None
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return line.decode()

    def take_turn(self, counts: Callable[[str], bool]) -> bool:
        """Runs until the next line that counts. At the job's end, returns False."""
        self.tell_ranks(signal.SIGCONT)
        start = time.monotonic()
        while (line := self.read_line()) is not None and not counts(line):
            pass
        if line is None:
            if self.process.wait() != 0 or "no kernel events" in (self.folder / "log").read_text():
                raise SystemExit((self.folder / "log").read_text())
            return False
        self.lines.append(Line(line, time.monotonic() - start))
        self.ranks = self.ranks or [os.pidfd_open(int(pid)) for pid in (self.folder / "ranks").read_text().split()]
        self.tell_ranks(signal.SIGSTOP)
        return True

    def end(self) -> None:
        self.tell_ranks(signal.SIGCONT)
        self.process.terminate()
        self.process.wait()
        for rank in self.ranks:
            os.close(rank)


def in_lockstep(launches: list[Launch], counts: Callable[[str], bool] = bool) -> list[list[Line]]:
    """The lines of each job. The time of the first includes the job's start."""
    with ExitStack() as cleanup:
        jobs = []
        for launch in launches:
            jobs.append(Job(launch, cleanup))
            jobs[-1].take_turn(counts)
        running = jobs
        while running := [job for job in running if job.take_turn(counts)]:
            pass
    return [job.lines for job in jobs]
