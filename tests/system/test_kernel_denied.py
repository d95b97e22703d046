"""The job and its MPI trace do not depend on perf_event or PAPI."""
import errno

import pytest

from harness import BUILD, MPIRECORD, analyze, launch, program, record


@pytest.mark.parametrize("error, cures", [(errno.EPERM, ["CAP_PERFMON", "sysctl"]),
                                          (errno.ENOSYS, ["CONFIG_PERF_EVENTS"])])
def test_without_perf_event_mpi_is_still_recorded_and_the_cure_is_named(error, cures):
    result = launch("openmpi", 2, BUILD / "programs/without_perf", error, MPIRECORD, "-o", "run", "--kernel", "all",
                    "--papi", "perf::TASK-CLOCK", program("openmpi", "stalled"), "quiet", 2)
    assert "no kernel events" in result.stderr and any(cure in result.stderr for cure in cures)
    report = analyze()
    assert report["complete"] and report["calls"]["MPI_Barrier"]["count"] == 4
    assert report["kernel"]["classes"] == [] and report["counters"] == {}


def test_a_program_that_uses_papi_itself_is_not_disturbed():
    user = program("openmpi", "uses_papi")
    recorded = record("openmpi", 1, user, flags=["--papi", "perf::TASK-CLOCK"])
    assert recorded.stdout == launch("openmpi", 1, user).stdout == "0 1 0 0 0 0 1\n"
    report = analyze()
    on_path = sum(report["critical_path"]["counters"]["perf::TASK-CLOCK"].values())
    assert on_path > 0.8e9 * report["critical_path"]["kernel"]["running"]
