"""mpianalyze query and events, users' patterns, tails and the Python package, on one recording of habits.c."""
import csv
import io
import json
import os
import pty
import re
import sqlite3
import subprocess
import sys
import textwrap
from pathlib import Path

import h5py
import pytest

from harness import BUILD, MPIANALYZE, SOURCE, analyze, launch, launcher, program, record, run
from sql_sums import assert_sums_equal_the_jsons, query, results_of

MANUAL = (SOURCE / "docs/queries.md").read_text()
EXAMPLES = SOURCE / "share/examples/patterns"
PACKAGE = {"PYTHONPATH": str(BUILD / "lib/python3/dist-packages"), "PYTHONDONTWRITEBYTECODE": "1"}
HEADER = "-- title: Mine\n-- advice: Do less.\n"
STEPS = 200


def sql_blocks(section):
    text = MANUAL.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return [textwrap.dedent(block) for block in re.findall(r"```sql\n(.*?)\n *```", text, re.DOTALL)]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("habits") / "run"
    record("openmpi", 4, program("openmpi", "habits"), path.with_name("steps.txt"), output=path, flags=["--log"])
    return path


@pytest.fixture(scope="module")
def report(trace):
    return analyze(trace)


def failure(*words, status=1, **options):
    return run(MPIANALYZE, *words, status=status, **options).stderr


def own_findings(report):
    return [finding for finding in report["findings"] if finding.get("variant") == "sql"]


@pytest.mark.parametrize("library, flag", [("mpich", "--mode=compact"), ("openmpi", "--processes")])
def test_sums_equal_the_jsons(library, flag):
    record(library, 2, program(library, "habits"), "steps.txt", flags=[flag])
    assert_sums_equal_the_jsons("run")
    others, sleeps = results_of("run", ["SELECT name FROM calls WHERE name NOT GLOB 'MPI_*'",
                                        "SELECT rank, name FROM blocking_calls WHERE time > 0.25 AND thread = 0"])
    assert others == [] and sleeps == ([{"rank": 1, "name": "nanosleep"}] if flag == "--processes" else [])
    assert query("run", "SELECT max(averaged) AS polls FROM calls WHERE name = 'MPI_Test'") == [{"polls": 1}]


def test_a_summary_has_tables_of_its_own():
    record("openmpi", 2, program("openmpi", "habits"), "steps.txt", flags=["--mode", "summary"])
    names = sorted({row["table"] for row in query("run", None, "--tables")})
    found = dict(zip(names, results_of("run", [f"SELECT * FROM {name}" for name in names])))
    assert {row.pop("function"): row for row in found["call_totals"]} == analyze()["calls"]
    assert [row["bytes_written"] for row in found["io_files"] if row["file"].endswith("/steps.txt")] == [80]
    assert len(found["rank_times"]) == 2
    for words in (["query", "run", "SELECT count(*) FROM calls"], ["query", "run", "SELECT * FROM Waits"],
                  ["run", "--pattern", "setup_in_loop"]):
        assert "is a summary, which keeps no events" in failure(*words)


def test_times_in_a_window_equal_the_jsons(trace, report):
    window = ("--from", f"{report['duration'] / 3:.6f}", "--to", f"{report['duration'] * 0.8:.6f}")
    found = query(trace, "SELECT name, sum(time) AS time FROM calls GROUP BY name", *window)
    assert {row["name"]: row["time"] for row in found} == pytest.approx(
        {name: call["time"] for name, call in analyze(trace, *window)["calls"].items()})


def test_the_questions_of_the_manual(trace, report):
    questions = sql_blocks("Twelve questions")
    sites, spread, whom, tenths, steps, kernel, nodes, small, on_path, work, writes, logs = results_of(trace, questions)
    assert sum(row["calls"] for row in sites if "MPI_Barrier at habits.c" in row["description"]) == 4 * STEPS
    [barrier] = [row for row in spread if row["name"] == "MPI_Barrier"]
    assert barrier["median"] < 0.1 < 0.25 < barrier["longest"] and barrier["median"] <= barrier["p99"]
    assert {row["rank"] for row in whom if row["cause_rank"] == 1 and row["time"] > 0.25} == {0, 2, 3}
    assert sum(row["time"] for row in tenths) == pytest.approx(sum(kind["total"] for kind in report["waits"].values()))
    assert [row["length"] > 0.25 for row in steps if row["step"] == 151] == [True]
    assert len({row["rank"] for row in kernel}) == 1 and kernel[0]["time"] > 0.01
    assert [(row["messages"], row["bytes"]) for row in nodes] == [(3 * STEPS, 24 * STEPS)]
    assert [(row["messages"], row["mean_bytes"], "collect" in row["description"]) for row in small] == [
        (3 * STEPS, 8, True)]
    assert {"main", "churn"} <= {row["function"] for row in on_path}
    assert {row["rank"] for row in work} == {0, 1, 2, 3} and max(row["on_path"] for row in work) > 0.25
    assert [(row["requests"], row["mean_bytes"], "in output" in row["description"]) for row in writes
            if row["file"].endswith("/steps.txt")] == [(10, 8, True)]
    assert [row["length"] > row["waiting"] > 0.25 for row in logs if row["text"] == "step 160"] == [True]


def test_every_table_of_hdf5_has_the_same_rows_in_sql(trace):
    run(MPIANALYZE, trace, "--hdf5", "run.h5")
    with h5py.File("run.h5") as file:
        stored = {{"calls": "call_totals"}.get(name, name): table[:] for name, table in file.items()}
    declared = sorted({row["table"] for row in query(trace, None, "--tables")})
    assert set(stored) < set(declared)
    for name, rows in zip(declared, results_of(trace, [f"SELECT * FROM {name}" for name in declared])):
        if name in stored:
            cells = [[cell.decode() if isinstance(cell, bytes) else None if cell != cell else cell for cell in row]
                     for row in stored[name].tolist()]
            assert sorted(map(str, cells)) == sorted(str(list(row.values())) for row in rows), name
            assert not rows or list(rows[0]) == list(stored[name].dtype.names)


PUSHED_DOWN = [
    "SELECT * FROM calls WHERE rank = 1 AND begin >= {t} AND begin < {u}",
    "SELECT * FROM calls WHERE rank > 0.5 AND rank <= 2 AND end > {t} AND end <= {u}",
    "SELECT * FROM calls WHERE rank = '1' AND name = 'MPI_Barrier' AND begin <= {t} AND end >= {t}",
    "SELECT * FROM calls WHERE rank IN (0, 3, 9, -1) AND name IN ('MPI_Send', 'MPI_Recv')",
    "SELECT * FROM calls WHERE name = 'mpi_comm_dup' COLLATE NOCASE OR rank = NULL",
    "SELECT * FROM calls WHERE (rank = 0 AND begin > {t} AND begin < {u}) OR (rank <= 1 AND end > {t} AND end < {u})",
    "SELECT * FROM calls WHERE begin > {poll} AND begin < {poll} + 1e-4",
    "SELECT name, count(*) FROM calls GROUP BY name",
    "SELECT name, rank, count(*) FROM calls GROUP BY name, rank ORDER BY name DESC, rank",
    "SELECT rank, thread, path, max(time) FROM calls WHERE begin > {t} GROUP BY rank, thread, path",
    "SELECT cause_rank, kind, count(*) FROM waits WHERE rank IN (2, 0) GROUP BY cause_rank, kind",
    "SELECT DISTINCT path, rank FROM transfers",
    "SELECT * FROM messages WHERE receiver = 0 AND send_enter > {t} AND receive_leave < {u}",
    "SELECT * FROM transfers WHERE end >= {t} AND begin <= {u}",
    "SELECT * FROM cpu_samples WHERE time BETWEEN {t} - 0.05 AND {u}",
    "SELECT description, count(*) FROM calls JOIN call_paths USING (path) GROUP BY 1",
    "SELECT p.path, p.rank, (SELECT count(*) FROM waits w WHERE w.path = p.path AND w.rank = p.rank) FROM profile p",
    "SELECT name, kind FROM waits w JOIN calls c ON c.rank = w.rank AND c.begin = w.begin",
    "SELECT peer, path FROM transfers JOIN messages ON messages.tag = transfers.tag AND sender = peer",
]


def test_conditions_and_groups_give_what_sqlite_gives_on_a_copy(trace):
    names = ["calls", "waits", "transfers", "messages", "cpu_samples", "call_paths", "profile"]
    copy = sqlite3.connect(":memory:")
    for name, rows in zip(names, results_of(trace, [f"SELECT * FROM {name}" for name in names])):
        types = {int: "INTEGER", float: "REAL", str: "TEXT"}
        columns = ", ".join(f"{key} {types[type(cell)]}" for key, cell in rows[0].items())
        copy.execute(f"CREATE TABLE {name} ({columns})")
        copy.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})",
                         [list(row.values()) for row in rows])
    copy.execute("CREATE INDEX by_begin ON calls (rank, begin)")
    barriers = [begin for begin, in copy.execute("SELECT begin FROM calls WHERE rank = 1 AND name = 'MPI_Barrier'")]
    [[poll]] = copy.execute("SELECT avg(begin) FROM calls WHERE averaged GROUP BY rank ORDER BY count(*) DESC LIMIT 1")
    statements = [text.format(t=barriers[0], u=barriers[160], poll=poll) for text in PUSHED_DOWN]
    filled = 0
    for text, rows in zip(statements, results_of(trace, statements, "--memory", "1M")):
        assert sorted((tuple(row.values()) for row in rows), key=str) == sorted(copy.execute(text), key=str), text
        filled += bool(rows)
    assert filled >= len(statements) - 1


def test_results_do_not_depend_on_processes(trace, mpi):
    sql = ";".join([*sql_blocks("Twelve questions"), "SELECT * FROM findings"])
    words = [MPIANALYZE, "query", trace, sql, "--format", "csv", "--pattern", EXAMPLES]
    assert launch(mpi, 3, *words, "--distributed").stdout == run(*words).stdout
    assert "no such column" in run(*launcher(mpi, 2), *words[:3], "SELECT x FROM calls", "--distributed",
                                   status=None).stderr


def test_a_query_cannot_write_or_load(trace):
    for sql in ["ATTACH 'made.db' AS other", "VACUUM INTO 'made.db'", "CREATE TABLE made (x)", "DELETE FROM calls",
                "DROP TABLE calls", "PRAGMA temp_store_directory = '.'", "PRAGMA writable_schema = 1",
                "DELETE FROM sqlite_master", "SELECT load_extension('made')", "SELECT fts3_tokenizer('simple')",
                "SELECT writefile('made.db', 'x')", "CREATE VIRTUAL TABLE made USING mpianalyze(999)"]:
        assert re.search("can only read|not authorized|no such function", failure("query", trace, sql)), sql
    assert os.listdir() == []


def test_mistakes_in_statements_are_explained(trace):
    assert "no such table: cals. Did you mean calls?" in failure("query", trace, "SELECT * FROM cals")
    assert "line 2: no such column: rnak. Did you mean rank?" in failure("query", trace, "SELECT\n rnak FROM calls")
    assert "needs double quotes" in failure("query", trace, "SELECT to FROM traffic")
    assert "Did you mean json?" in failure("query", trace, "SELECT 1", "--format", "jsn", status=2)
    assert "--memory" in failure("query", trace, "SELECT length(randomblob(1e8))", "--memory", "64M")


def test_text_stays_text_in_each_format(trace):
    sql = "SELECT '=1+1' AS a, 'x,\"y\"' || char(27) AS a, -0.5 AS é, NULL AS none, median(1) AS one"
    text = {form: run(MPIANALYZE, "query", trace, sql, "--format", form).stdout for form in ("table", "csv", "json")}
    assert text["table"] == 'a     a             é  none  one\n=1+1  x,"y"\\x1b  -0.5        1.0\n'
    assert list(csv.reader(io.StringIO(text["csv"])))[1] == ["'=1+1", 'x,"y"\\x1b', "-0.5", "", "1.0"]
    assert json.loads(text["json"]) == [{"a": "=1+1", "a:1": 'x,"y"\x1b', "é": -0.5, "none": None, "one": 1}]
    for raw, safe in {" @a": "' @a", "a;=1;b; -2": "\"a;'=1;b;' -2\"", "\t=1": "\\x09=1", "a-b": "a-b"}.items():
        assert run(MPIANALYZE, "query", trace, f"SELECT '{raw}' AS a", "--format", "csv").stdout == f"a\n{safe}\n"
    assert query(trace, "SELECT 1 WHERE 0") == []
    assert query(trace, "SELECT percentile(rank, 25) AS p FROM ranks") == [{"p": 0.75}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_statements_come_from_standard_input(trace, encoding):
    script = "CREATE VIEW v AS\r\nSELECT ';' AS a;\r\n-- b;\r\nSELECT * FROM v; DROP VIEW v;\r\nSELECT *\r\nFROM v"
    done = subprocess.run([MPIANALYZE, "query", trace], input=script.encode(encoding), capture_output=True, timeout=60)
    assert (done.returncode, done.stdout) == (1, b"a\n;\n") and b"line 6: no such table: v" in done.stderr


def test_the_prompt_goes_on_after_a_mistake(trace):
    ours, theirs = pty.openpty()
    os.write(ours, b"SELEC 1;\nSELECT count(*) AS n\nFROM ranks;\n.quit\n")
    done = subprocess.run([MPIANALYZE, "query", trace], stdin=theirs, capture_output=True, text=True, timeout=60)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, done.stdout) == (0, "n\n4\n") and "syntax error" in done.stderr and "...> " in done.stderr


def test_events_are_in_order_and_filtered(trace):
    def events(*flags):
        return json.loads(run(MPIANALYZE, "events", trace, "--format", "json", *flags).stdout)

    found = events("--rank", "1", "--name", "mpi_barrier,MPI_All*,send")
    assert [event["name"] for event in found] == ["MPI_Barrier", "MPI_Allreduce", "MPI_Allreduce", "send"] * STEPS
    assert found[3]["where"].startswith("habits.c:") and re.fullmatch(r"peer=0 .*tag=0 bytes=8", found[3]["details"])
    begin, end = found[40]["begin"], found[80]["begin"]
    window = events("--from", f"{begin:.9f}", "--to", f"{end:.9f}")
    assert [event["begin"] for event in window] == sorted(event["begin"] for event in window)
    assert {event["rank"] for event in window} == {0, 1, 2, 3} and {"calls", "waits"} <= {e["table"] for e in window}
    assert all(event["begin"] <= end and event["begin"] + (event["duration"] or 0) >= begin - 1e-9 for event in window)
    assert [(event["table"], event["name"]) for event in events("--rank", "0", "--table", "io_calls,logs")
            if "steps.txt" in event["details"] or event["table"] == "logs"][:4] == [
        ("io_calls", "open"), ("io_calls", "write"), ("io_calls", "close"), ("logs", "stdout")]
    assert "no rank 4" in failure("events", trace, "--rank", "2-4", status=2)
    assert "no event" in failure("events", trace, "--name", "' OR 1 --", status=0)


def test_rows_of_a_pattern_are_findings_in_every_output(trace, report):
    Path("barriers.sql").write_text(sql_blocks("Patterns")[0])
    text = run(MPIANALYZE, trace, "--pattern", "barriers.sql", "--json", "run.json", "--hdf5", "run.h5").stdout
    findings = json.loads(Path("run.json").read_text())["findings"]
    mine = [finding for finding in findings if finding["kind"] == "barriers"]
    assert sorted(finding["ranks"] for finding in mine) == [[0], [1], [2], [3]]
    [first] = [finding for finding in mine if finding["ranks"] == [0]]
    [barriers] = query(trace, "SELECT sum(time) AS time, count(*) AS n FROM calls WHERE rank = 0 AND name = "
                              "'MPI_Barrier' GROUP BY path ORDER BY n DESC LIMIT 1")
    assert (first["cost"], first["message"]) == (barriers["time"], f"{barriers['n']} barriers")
    assert first["stack"][0]["function"] == "main"
    assert [finding for finding in findings if finding not in mine] == report["findings"]
    assert [finding["cost"] for finding in findings] == sorted((finding["cost"] for finding in findings), reverse=True)
    assert "Barriers inside the time loop (rank " in text and "Try: A barrier before a collective is rarely" in text
    with h5py.File("run.h5") as file:
        assert list(file["findings"]["kind"]).count(b"barriers") == 4
    assert "it is a " in failure(trace, "--pattern", "barriers.sql", "--json", "barriers.sql")


def test_each_example_finds_its_habit(trace):
    names = sorted(path.stem for path in EXAMPLES.glob("*.sql"))
    found = {finding["kind"]: finding for finding in own_findings(analyze(trace, *(f"--pattern={n}" for n in names)))}
    assert sorted(found) == names and len(names) == 5 and all(f"`{name}`" in MANUAL for name in names)
    assert "followed by MPI_Allreduce" in found["barrier_before_collective"]["message"]
    assert found["reductions_in_a_row"]["line"] == found["barrier_before_collective"]["line"] + 2
    assert found["setup_in_loop"]["message"] == "MPI_Comm_dup is called 25 times on a rank."
    assert (found["gather_by_hand"]["ranks"], found["gather_by_hand"]["stack"][0]["function"]) == ([0], "collect")
    assert found["allocator_time"]["ranks"] == [2] and "churn" in found["allocator_time"]["message"]


def test_a_pattern_can_read_every_table_that_comes_before_the_findings(trace):
    names = sorted({row["table"] for row in query(trace, None, "--tables")} - {"findings", "anomalies"})
    for name in names:
        Path(f"{name}.sql").write_text(f"{HEADER}SELECT 0 AS cost, 0 AS rank, count(*) AS message FROM {name}")
    counts = results_of(trace, [f"SELECT count(*) AS n FROM {name}" for name in names])
    assert {finding["kind"]: int(finding["message"]) for finding in own_findings(analyze(trace, "--pattern", "."))
            } == {name: row["n"] for name, [row] in zip(names, counts)}
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


def test_patterns_saved_on_windows(trace):
    text = "\n--TITLE : Größe\n-- Advice: Do\n-- less.\n\n-- A note.\nSELECT 1 AS Cost, 0 AS Rank, 'a\nb' AS Message;\n"
    for name, encoding in {"a.sql": "utf-8", "b.SQL": "utf-8-sig", "c.sql": "utf-16"}.items():
        Path(name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    Path("._a.sql").write_bytes(b"\0\5")
    assert [(f["kind"], f["title"], f["advice"], f["message"]) for f in own_findings(analyze(trace, "--pattern", "."))
            ] == [(kind, "Größe", "Do less.", "a\nb") for kind in "abc"]


@pytest.mark.parametrize("text, message", [
    ("\n-- titel: Mine\n-- advice: x\nSELECT 1", "2: a pattern needs a line '-- title: TEXT' before its SELECT, not"),
    ("-- title: Mine\nSELECT 1", "1: a pattern needs a line '-- advice"),
    (HEADER, "2: a pattern needs a SELECT"),
    (HEADER + "SELECT 1 AS cost,\r\n rnak, '' AS message FROM calls", "4: no such column: rnak"),
    (HEADER + "SELECT 'cals' AS cost -- cals\n\nFROM cals", "5: no such table: cals"),
    (HEADER + "SELECT 1 AS cost\nFROM calls\nWHERE (rank = 0\n\n", "5: incomplete input"),
    (HEADER + "\nSELECT 1 AS cost, 0 AS rank", "4: a pattern gives cost, rank and message, and this has no column 'm"),
    (HEADER + "SELECT 1 FROM calls\nWHERE name = ‘x’", "4: no such column: ‘x’. It has a no-break space or a curly"),
    (HEADER + "SELECT 1;\nSELECT 2", "4: a pattern is one SELECT"),
    (HEADER + "ATTACH 'x' AS y", "3: a query can only read"),
    (HEADER + "SELECT cost, 0 AS rank, message FROM findings", "3: a pattern cannot read findings"),
    (HEADER + "SELECT 1 AS cost, 4 AS rank, '' AS message", "3: a row's rank must be from 0 to 3"),
    (HEADER + "SELECT -1 AS cost, 0 AS rank, '' AS message", "3: a row's cost must be"),
    (HEADER + "SELECT 1 AS cost, 0 AS rank, '' AS message, 1e9 AS path", "3: a row's path must be"),
    (HEADER + "-" * (1 << 20), " a pattern may have at most 1 MiB"),
], ids=lambda value: value[-20:])
def test_a_mistake_names_the_file_and_the_line(trace, text, message):
    Path("mine.sql").write_bytes(text.encode())
    assert f"mpianalyze: mine.sql:{message}" in failure(trace, "--pattern", "mine.sql")


def test_patterns_of_folders(trace):
    user, more = Path("config/mpianalyze/patterns"), Path("more")
    for path, sql in {user / "a.sql": "SELECT 1 AS cost, 0 AS rank, 'user' AS message",
                      more / "a.sql": "SELECT 1 AS cost, '3,1' AS rank, 'more' AS message",
                      user / "many.sql": "SELECT 1e-9 AS cost, rank, name AS message FROM calls LIMIT 2500",
                      user / "none.sql": "SELECT sum(time) AS cost, rank, '' AS message FROM calls WHERE 0",
                      user / "broken.sql": "SELEC"}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(HEADER + sql)
    env = {"XDG_CONFIG_HOME": os.path.abspath("config"), "MPIANALYZE_PATTERNS": "absent:more"}
    found = analyze(trace, env=env)
    first, *rest = own_findings(found)
    assert (first["message"], first["ranks"]) == ("more", [1, 3])
    assert [finding["kind"] for finding in rest] == ["many"] * 1000
    said = {anomaly["kind"]: anomaly["message"] for anomaly in found["anomalies"]}
    assert "broken.sql:3: " in said["pattern_failed"] and "1,500 rows" in said["pattern_cut"]
    assert own_findings(analyze(trace, "--no-patterns", env=env)) == []


def test_the_histogram_of_a_call_site_holds_its_calls(trace, report):
    [row] = query(trace, "SELECT sum(calls) AS calls, sum(time) AS time, max(min) AS last FROM durations "
                         "JOIN call_paths USING (path) WHERE region = 'MPI_Barrier'")
    assert row["calls"] == 4 * STEPS and row["last"] >= 0.2
    assert row["time"] == pytest.approx(report["calls"]["MPI_Barrier"]["time"])


def test_python_gives_data_frames(trace):
    Path("use.py").write_text(textwrap.dedent("""
        import sys, pytest, mpianalyze
        trace = mpianalyze.Trace(sys.argv[1], memory="64M")
        calls = trace.table("calls")
        assert len(calls) == sum(call["count"] for call in trace.report()["calls"].values())
        assert [calls[name].dtype.kind for name in ("rank", "time")] == ["i", "f"]
        assert list(trace.query("-- none\\nSELECT rank, name FROM calls WHERE 0").columns) == ["rank", "name"]
        assert trace.query("SELECT 1; SELECT '=é' AS a, NULL AS b").values.tolist() == [["=é", None]]
        assert set(trace.events(rank=[1, 2], name="MPI_Send")["rank"]) == {1, 2}
        assert mpianalyze.query(sys.argv[1], "SELECT max(begin) AS t FROM calls", to=0.3)["t"][0] <= 0.3
        with pytest.raises(mpianalyze.Error, match="no such table: nothing"):
            trace.table("nothing")
        """))
    run(sys.executable, "use.py", trace, env=PACKAGE)


def test_the_notebook_runs(trace):
    Path("run").symlink_to(trace)
    Path("look.ipynb").write_text((SOURCE / "share/examples/first_look.ipynb").read_text())
    run(sys.executable, "-m", "nbconvert", "--to", "notebook", "--execute", "--inplace",
        "--KernelManager.transport=ipc", "look.ipynb", env={**PACKAGE, "HOME": os.getcwd()})
    shown = ["".join(output["data"]["text/plain"]) for cell in json.loads(Path("look.ipynb").read_text())["cells"]
             for output in cell.get("outputs", []) if output["output_type"] == "execute_result"]
    assert len(shown) == 6 and "MPI_Barrier" in shown[2] and "Empty DataFrame" not in "".join(shown)
