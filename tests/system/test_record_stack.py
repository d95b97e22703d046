"""The recorder takes little of the stack of the program's threads."""
import pytest

from harness import analyze, launch, program, record

# Lazy binding takes more of an unrecorded thread's stack than the recorder does, and would hide it.
BOUND = {"LD_BIND_NOW": "1"}


def bytes_used(job):
    return {name: int(size) for name, size in map(str.split, job.stdout.splitlines())}


@pytest.mark.parametrize("flags", [[], ["--papi", "perf::TASK-CLOCK", "--mpit", "all", "--plugin", "slow-calls"]],
                         ids=["default", "with extras"])
def test_under_2_kib_beyond_the_calls_own(mpi, flags):
    plain = bytes_used(launch(mpi, 1, program(mpi, "stack_use"), env=BOUND))
    recorded = bytes_used(record(mpi, 1, program(mpi, "stack_use"), flags=flags, env=BOUND))
    added = {name: recorded[name] - plain[name] for name in plain}
    print(added)
    assert len(added) == 8 and max(added.values()) < 2048
    assert analyze()["complete"]


def test_thread_with_the_smallest_stack():
    """MPICH itself needs more."""
    record("openmpi", 2, program("openmpi", "stack_use"), "small")
    assert analyze()["calls"]["MPI_Allreduce"]["count"] == 6000
