"""Runs queries, and holds their sums against the JSON report."""
import json
import re

import pytest

from harness import MPIANALYZE, analyze, run


def query(trace, sql, *flags):
    return json.loads(run(MPIANALYZE, "query", trace, *([sql] if sql else []), "--format", "json", *flags).stdout)


def results_of(trace, statements, *flags):
    """The rows of each statement, from one run of the analyzer."""
    text = run(MPIANALYZE, "query", trace, ";\n".join(statements), "--format", "json", *flags).stdout
    results = [json.loads(part) for part in re.split(r"\n(?=\[)", text)]
    assert len(results) == len(statements)
    return results


def assert_sums_equal_the_jsons(trace):
    report = analyze(trace)
    calls, blocking, kernels, [messages], waits, path = results_of(trace, [
        "SELECT name, count(*) AS count, sum(time) AS time FROM calls GROUP BY name",
        "SELECT name, count(*) AS count, sum(time) AS time FROM blocking_calls GROUP BY name",
        "SELECT name, count(*) AS count, sum(time) AS time FROM gpu_operations WHERE kind = 'kernel' GROUP BY name",
        "SELECT count(*) AS matched, total(bytes) AS bytes FROM messages",
        "SELECT kind, rank, sum(time) AS time FROM waits GROUP BY kind, rank",
        "SELECT rank, sum(end - begin) AS time FROM critical_path GROUP BY rank"])

    def per_rank(rows):
        times = {row["rank"]: row["time"] for row in rows}
        return pytest.approx([times.get(rank, 0) for rank in range(report["ranks"])], rel=1e-9, abs=1e-10)

    def by_name(rows):
        return {row.pop("name"): pytest.approx(row, rel=1e-9) for row in rows}

    assert by_name(calls) == report["calls"] and by_name(blocking) == report["blocking_calls"]
    assert by_name(kernels) == {name: {"count": kernel["count"], "time": kernel["time"]}
                                for name, kernel in report.get("gpu", {}).get("kernels", {}).items()}
    assert messages == {key: report["messages"][key] for key in messages}
    assert {row["kind"] for row in waits} <= {*report["waits"], "idle"}
    for kind, expected in report["waits"].items():
        assert expected["per_rank"] == per_rank(row for row in waits if row["kind"] == kind), kind
    assert report["critical_path"]["per_rank"] == per_rank(path)
