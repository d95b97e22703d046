"""mpianalyze A B: recordings that were made separately, joined by their connections."""
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, MPIANALYZE, MPIRECORD, TESTBED, analyze, need_program, need_root, program, record, run

SERVICE = BUILD / "programs/service"
PLANTED = 30 * 0.02  # seconds in the slow handler


@pytest.fixture(autouse=True)
def programs() -> None:
    for name in "client", "server":
        shutil.copy(SERVICE, f"{name}-program")


def side(name: str, address: str, *flags: str) -> list[str]:
    return [str(MPIRECORD), "--processes", "-o", name, *flags, f"./{name}-program", name, address, "port"]


def first_finding(report: dict) -> dict:
    """Apart from those of a loaded machine."""
    return next(finding for finding in report["findings"] if finding["kind"] not in ("os_noise", "shared_core"))


def check_the_handler_is_blamed(report: dict) -> None:
    server = [process["name"] for process in report["processes"]].index("server-program")
    finding = first_finding(report)
    assert (finding["kind"], finding["variant"], finding["ranks"]) == ("bottleneck", "server", [server])
    assert "rebuild_index" in finding["where"]
    assert report["critical_path"]["inclusive"]["rebuild_index"] > 0.9 * PLANTED
    assert report["complete"], report["anomalies"]


def test_on_one_node_in_either_order_and_mode() -> None:
    with subprocess.Popen(["timeout", "100", *side("server", "127.0.0.1", "--mode", "compact")]):
        run(*side("client", "127.0.0.1"))
    # The recordings keep their own names.
    Path("server-program").unlink()
    report = analyze("client", "server")
    check_the_handler_is_blamed(report)
    assert analyze("server", "client")["critical_path"] == report["critical_path"]
    assert "rebuild_index" not in run(MPIANALYZE, "client").stdout
    assert "rebuild_index" in run(MPIANALYZE, "client", "server", "--from", "100ms", "--html", "page.html").stdout


def test_on_two_nodes_whose_clocks_differ() -> None:
    need_root("make nodes with clocks of their own")
    need_program("ip")
    offsets = {"node0": 7200.25, "node1": 11.000123456}
    server, client = (" ".join(side(name, "10.77.0.1")) for name in ("server", "client"))
    # Without the launcher's variables, the two commands do not take each other for tasks of one job.
    script = f"if [ $(hostname) = node0 ]; then exec env -i {server}; else exec env -i {client}; fi"
    run(TESTBED / "fake-cluster", "--mpi", "openmpi", "--offsets", ",".join(map(str, offsets.values())), "--",
        "sh", "-c", script)
    report = analyze("client", "server")
    check_the_handler_is_blamed(report)
    assert [source["name"] for source in report["clocks"]["sources"] if source["used"]] == ["tcp"]
    first, second = (report["processes"][rank]["node"] for rank in (0, 1))
    domain = report["clocks"]["domains"][1]
    assert abs(domain["offset"] - (offsets[second] - offsets[first])) <= domain["bound"] < 1e-3


def test_a_python_server_that_is_still_running() -> None:
    Path("server.py").write_text("""
import http.server, os, time
def render_report():
    end = time.process_time() + 0.15
    while time.process_time() < end:
        sum(range(10000))
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/report":
            render_report()
        self.send_response(200)
        self.end_headers()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
os.symlink(str(server.server_port), "port")
server.serve_forever()
""")
    Path("client.py").write_text("""
import http.client, os
for path in ["/", "/report"] * 4:
    connection = http.client.HTTPConnection("127.0.0.1", int(os.readlink("port")))
    connection.request("GET", path)
    connection.getresponse().read()
""")
    with subprocess.Popen(["timeout", "100", MPIRECORD, "--processes", "-o", "server", "/usr/bin/python3", "server.py"],
                          stderr=subprocess.DEVNULL) as server:
        try:
            while not Path("port").is_symlink() and server.poll() is None:
                time.sleep(0.01)
            run(MPIRECORD, "--processes", "-o", "client", "/usr/bin/python3", "client.py")
            time.sleep(0.5)  # for the kernel's last samples to be drained
            finding = first_finding(analyze("client", "server"))
        finally:
            server.terminate()
    assert finding["variant"] == "server" and "render_report" in [frame["function"] for frame in finding["stack"]]


def test_two_mpi_jobs_keep_their_messages_apart(mpi: str) -> None:
    for name, ranks in ("one", 2), ("two", 3):
        record(mpi, ranks, program(mpi, "planted"), "halo", output=name)
    one, two, both = analyze("one"), analyze("two"), analyze("one", "two")
    assert both["ranks"] == 5 and both["complete"], both["anomalies"]
    assert both["messages"]["matched"] == one["messages"]["matched"] + two["messages"]["matched"]
    for kind, waited in both["waits"].items():
        assert waited["per_rank"] == pytest.approx(one["waits"][kind]["per_rank"] + two["waits"][kind]["per_rank"])


def test_what_cannot_be_joined() -> None:
    run(MPIRECORD, "--processes", "-o", "whole", "true")
    run(MPIRECORD, "--processes", "-o", "sums", "--mode", "summary", "true")
    for operands, reason in [(["whole", "./whole/"], "with itself"), (["whole", "sums"], "sums is a summary"),
                             (["sums", "whole"], "sums is a summary"), (["whole", "absent"], "cannot read absent")]:
        assert reason in run(MPIANALYZE, *operands, status=1).stderr
