"""An ensemble of particles, of which rank 0 keeps a histogram with a loop in Python."""
import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
comm = MPI.COMM_WORLD


def advance(x: NDArray[np.float64], rng: np.random.Generator) -> None:
    for _ in range(6):
        x += 0.01 * np.sin(x) + 0.05 * rng.standard_normal(x.size)


def update_histogram(hist: NDArray[np.int64], everything: NDArray[np.float64]) -> None:
    for v in everything:
        hist[min(63, max(0, int((v + 8) * 4)))] += 1


def main() -> None:
    rng = np.random.default_rng(comm.rank)
    x = rng.standard_normal(50000)
    everything = np.empty(x.size * comm.size)
    hist = np.zeros(64, int)
    for _ in range(20):
        advance(x, rng)
        comm.Gather(x, everything)
        if comm.rank == 0:
            update_histogram(hist, everything)
        x -= comm.allreduce(x.mean()) / comm.size


main()
