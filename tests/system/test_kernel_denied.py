"""The job and its MPI trace do not depend on perf_event or PAPI."""
import errno

import pytest

from harness import BUILD, MPIRECORD, analyze, launch, program


@pytest.mark.parametrize("error, cures", [(errno.EPERM, ["CAP_PERFMON", "sysctl"]),
                                          (errno.ENOSYS, ["CONFIG_PERF_EVENTS"])])
def test_without_perf_event_mpi_is_still_recorded_and_the_cure_is_named(error, cures):
    result = launch("openmpi", 2, BUILD / "programs/without_perf", error, MPIRECORD, "-o", "run", "--kernel", "all",
                    "--papi", "perf::TASK-CLOCK", program("openmpi", "stalled"), "quiet", 2)
    assert "no kernel events" in result.stderr and any(cure in result.stderr for cure in cures)
    report = analyze()
    assert report["complete"] and report["calls"]["MPI_Barrier"]["count"] == 4
    assert report["kernel"]["classes"] == [] and report["counters"] == {}
