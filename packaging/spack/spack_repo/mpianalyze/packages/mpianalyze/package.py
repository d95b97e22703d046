from pathlib import Path

from spack.package import EnvironmentModifications, conflicts, depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Mpianalyze(CMakePackage):  # type: ignore[misc]  # Spack is not installed for the check
    """Records unmodified MPI programs, and explains in sentences what made them slow."""

    # The source is the clone that holds this repository of packages.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("MIT")

    version("main", branch="main")

    variant("probes", default=True, description="Dynamic probes, on x86-64")
    variant("opencl", default=True, description="Record OpenCL")
    variant("cuda", default=False, description="Record CUDA")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("python@3.9:", type="build")
    depends_on("mpi")
    depends_on("boost +program_options")
    depends_on("elfutils")
    depends_on("fmt@9:")
    depends_on("hdf5")
    depends_on("iconv")
    depends_on("nlohmann-json", type="build")
    depends_on("otf2@3:")
    depends_on("papi")
    depends_on("sqlite@3.31:")
    depends_on("zstd@1.4:")
    depends_on("zydis@4:", when="+probes target=x86_64:")
    depends_on("opencl-c-headers@2021:", type="build", when="+opencl")
    depends_on("cuda@12:", when="+cuda")

    requires("platform=linux")
    conflicts("%gcc@:11", msg="mpianalyze needs the C++20 of GCC 12")

    def cmake_args(self) -> "list[str]":
        return [
            self.define("MPIANALYZE_MPI_COMPILERS", self.spec["mpi"].mpicc),
            self.define("BUILD_TESTING", False),
            self.define_from_variant("MPIANALYZE_OPENCL", "opencl"),
            self.define_from_variant("MPIANALYZE_CUDA", "cuda"),
        ]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.prepend_path("PYTHONPATH", self.prefix.lib.python3.join("dist-packages"))
