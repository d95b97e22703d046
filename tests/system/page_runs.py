"""The pages that every browser is shown. Each is made once, and its fixture gives the JSON report with "page" added."""
import json
from pathlib import Path

import pytest

from harness import BUILD, MPIANALYZE, MPIRECORD, need, program, record, run
from page_reading import report_on
from relay import SOURCE, write_relay
from test_gpu_traces import Process


def page_fixture(make):
    """`make` runs in a folder of its own, and writes page.html there."""
    @pytest.fixture(scope="module", name=make.__name__)
    def fixture(tmp_path_factory):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path_factory.mktemp(make.__name__))
            return {**make(), "page": Path("page.html").absolute()}
    return fixture


def compare():
    return json.loads(run(MPIANALYZE, "compare", "old", "new", "--html", "page.html", "--json", "-").stdout)


@page_fixture
def relay():
    Path("relay.c").write_text(SOURCE)
    return report_on(write_relay("relay"))


@page_fixture
def sampled():
    Path("relay.c").write_text(SOURCE)
    return report_on(write_relay("relay", sampled=True))


@page_fixture
def window():
    return report_on(write_relay("relay"), "--from", "10ms", "--to", "50ms")


@page_fixture
def relays():
    write_relay("old", stall_ms=20)
    write_relay("new", nodes=("left", "left", "right", "right"))
    return compare()


@page_fixture
def real():
    record("openmpi", 2, program("openmpi", "investigated"), flags=["--log"])
    return report_on("run")


@page_fixture
def settings():
    """The second run has a setting of its own, more ranks, and another transport loaded."""
    record("openmpi", 1, program("openmpi", "planted"), "halo", output="old", status=None)
    record("openmpi", 2, "env", "OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_btl_tcp_if_include=lo",
           "OMPI_MCA_coll_tuned_init_tree_fanout=3", program("openmpi", "planted"), "halo", output="new", status=None)
    return compare()


@page_fixture
def halo():
    need((BUILD / "programs/halo-trace").exists(), "the benchmarks were not built")
    run(BUILD / "programs/halo-trace", "halo", 32, 2)
    return report_on("halo")


@page_fixture
def deadlock():
    record("openmpi", 18, program("openmpi", "deadlock"), "chain", status=None, flags=["--kernel", "none"])
    return report_on("run")


@page_fixture
def device():
    process = Process()
    for length in (1000, 3000, 1000):
        process.launch("upload", 200, call="cuMemcpyHtoDAsync")
        process.launch("solve", length)
        process.launch("tidy", 100)
        process.sync()
    process.write()
    return report_on("run")


@page_fixture
def pipeline():
    run(MPIRECORD, "--processes", "-o", "run", "sh", "-c", "seq 400000 | gzip -9 > numbers.gz")
    return report_on("run")
