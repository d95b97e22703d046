"""The tables of mpianalyze as pandas DataFrames.

    trace = mpianalyze.Trace("run")
    trace.table("waits")
    trace.query("SELECT name, sum(time) AS time FROM calls WHERE rank = 0 GROUP BY name")

Each call runs the program mpianalyze, which does all of the analysis.
"""
from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import warnings
from itertools import islice
from pathlib import Path
from typing import IO, Any, Callable, Sequence, TypeVar

import pandas

__all__ = ["Error", "Trace", "TraceWarning", "query", "table", "tables"]

_ROWS_AT_A_TIME = 100_000
_Result = TypeVar("_Result")


class Error(RuntimeError):
    """The analyzer refused a trace, an option or a query. The text is its message."""


class TraceWarning(UserWarning):
    """The trace has lost data, or some of its figures are in doubt."""


def _program() -> str:
    """The one that MPIANALYZE names, or that was installed with this package, or that is on the PATH."""
    installed = Path(__file__).resolve().parent / "../../../../bin/mpianalyze"
    found = os.environ.get("MPIANALYZE") or shutil.which(str(installed)) or shutil.which("mpianalyze")
    if not found:
        raise Error("the program mpianalyze was not found. Put it on the PATH, or set MPIANALYZE to it.")
    return found


def _run(words: Sequence[str], read: Callable[[IO[bytes]], _Result], statements: str = "") -> _Result:
    """What `read` makes of the analyzer's output. Only that is a pipe, so neither side can block the other."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
        given.write(statements.encode())
        given.seek(0)
        with subprocess.Popen([_program(), *words], stdin=given, stdout=subprocess.PIPE, stderr=said) as process:
            assert process.stdout is not None
            try:
                result = read(process.stdout)
            except BaseException:
                process.kill()
                raise
        said.seek(0)
        messages = [line.removeprefix("mpianalyze: ") for line in said.read().decode(errors="replace").splitlines()]
    if process.returncode != 0:
        raise Error("\n".join(messages) or f"mpianalyze ended with status {process.returncode}")
    for message in messages:
        warnings.warn(message, TraceWarning, stacklevel=3)
    return result


def _read_frame(output: IO[bytes]) -> pandas.DataFrame:
    """The last result in the format `arrays`. An empty line stands between two results."""
    frame = pandas.DataFrame()
    for header in output:
        lines = iter(lambda: output.readline().strip(), b"")
        parts = []
        # An analyzer that was killed may have written half of a line.
        while rows := [line for line in islice(lines, _ROWS_AT_A_TIME) if line.endswith(b"]")]:
            parts.append(pandas.DataFrame(json.loads(b"[" + b",".join(rows) + b"]")))
        columns = json.loads(header)
        frame = pandas.concat(parts, ignore_index=True) if parts else pandas.DataFrame(columns=columns)
        frame = frame.infer_objects().set_axis(columns, axis=1)
    return frame


def _options(options: dict[str, Any]) -> list[str]:
    words = []
    for name, given in options.items():
        option = "--" + name.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, (list, tuple, range)) else [given]:
            if value is True:
                words.append(option)
            elif isinstance(value, float):
                words.append(f"{option}={value:.9f}")
            elif value is not None and value is not False:
                words.append(f"{option}={value}")
    return words


class Trace:
    """A recording. Keywords are options of the analyzer: `from_=1.5`, `to="2s"`, `memory="1G"`, `pattern=[...]`."""

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        self.options = options

    def __repr__(self) -> str:
        return f"Trace({self.path!r})"

    def query(self, sql: str) -> pandas.DataFrame:
        """The rows of a SELECT. Statements before it may define views."""
        return _run(["query", self.path, "--format=arrays", *_options(self.options)], _read_frame, sql)

    def table(self, name: str) -> pandas.DataFrame:
        """All rows of one of `tables()`."""
        quoted = name.replace('"', '""')
        return self.query(f'SELECT * FROM "{quoted}"')

    def events(self, **filters: Any) -> pandas.DataFrame:
        """Events in the order of time. Keywords are options of `mpianalyze events`: `rank=3`, `name="MPI_Wait*"`."""
        options = {name: value for name, value in self.options.items() if name not in ("pattern", "no_patterns")}
        return _run(["events", self.path, "--format=arrays", *_options({**options, **filters})], _read_frame)

    def report(self) -> dict[str, Any]:
        """The JSON report."""
        report: dict[str, Any] = json.loads(
            _run([self.path, "--json=-", *_options(self.options)], lambda output: output.read()))
        return report


def tables() -> pandas.DataFrame:
    """Each column of each table, with its unit and meaning."""
    return _run(["query", "--tables", "--format=arrays"], _read_frame)


def query(path: str | os.PathLike[str], sql: str, **options: Any) -> pandas.DataFrame:
    """Short for `Trace(path, **options).query(sql)`."""
    return Trace(path, **options).query(sql)


def table(path: str | os.PathLike[str], name: str, **options: Any) -> pandas.DataFrame:
    """Short for `Trace(path, **options).table(name)`."""
    return Trace(path, **options).table(name)
