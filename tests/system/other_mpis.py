"""MPI libraries from conda-forge, which the product was not built against. scripts/test-mpis installs them."""
import os
from pathlib import Path
from typing import NamedTuple

CONDA = Path(os.environ.get("MPIANALYZE_CONDA", ""))
ON_ONE_NODE = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "UCX_NET_DEVICES": "lo"}


class OtherMpi(NamedTuple):
    environment: str
    libraries: list
    fortran_libraries: list
    options: list = []
    headers_from: str = ""
    settings: dict = {}

    @property
    def prefix(self):
        return CONDA / self.environment

    @property
    def fortran(self):
        return CONDA / "gfortran/bin/x86_64-conda-linux-gnu-gfortran"

    def launcher(self, ranks):
        settings = {**ON_ONE_NODE, **self.settings, "PATH": f"{self.prefix}/bin:{os.environ['PATH']}"}
        return ["env", *(f"{name}={value}" for name, value in settings.items()), self.prefix / "bin/mpiexec", "-n",
                str(ranks)]

    def flags(self, fortran=False):
        """They follow the sources."""
        return [*self.options, f"-I{CONDA / (self.headers_from or self.environment)}/include", f"-L{self.prefix}/lib",
                f"-Wl,-rpath,{self.prefix}/lib", "-Wl,--allow-shlib-undefined",
                *(f"-l{name}" for name in (self.fortran_libraries if fortran else []) + self.libraries)]


OPEN_MPI = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_mpi_yield_when_idle": "1",
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe", "OMPI_MCA_btl_tcp_if_include": "lo"}
INTEL = {"I_MPI_ROOT": CONDA / "intel", "I_MPI_FABRICS": "shm", "I_MPI_HYDRA_BOOTSTRAP": "fork", "I_MPI_WAIT_MODE": "1",
         "I_MPI_HYDRA_IFACE": "lo"}

# Intel's package has no headers, and MPICH's have the same ABI.
OTHER_MPIS = {
    "openmpi5": OtherMpi("openmpi", ["mpi"], ["mpi_usempif08", "mpi_usempi_ignore_tkr", "mpi_mpifh"],
                         settings=OPEN_MPI),
    "mpich5": OtherMpi("mpich", ["mpi"], ["mpifort"]),
    "mpich5-abi": OtherMpi("mpich", ["mpi_abi"], [], ["-DMPI_ABI"]),
    "intel": OtherMpi("intel", ["mpi"], ["mpifort"], headers_from="mpich", settings=INTEL),
    "mvapich": OtherMpi("mvapich", ["mpi"], ["mpifort"]),
}
