"""The packages hold the documented tree, which works wherever it is put."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, launch, need_program, program, run

DOCUMENTED = ["bin/mpirecord", "bin/mpianalyze", "sbin/mpirecordd", "lib/libmpirecord.so",
              "include/mpirecord/plugin.h", "lib/cmake/mpianalyze/mpianalyzeConfig.cmake",
              "lib/mpirecord/plugins/memory.so", "share/mpianalyze/examples/plugins/CMakeLists.txt",
              "include/mpirecord/sections.h", "share/mpianalyze/slurm/prolog", "share/mpianalyze/slurm/epilog",
              "share/mpianalyze/slurm/task-prolog", "lib/slurm/mpirecord-spank.so",
              "lib/python3/dist-packages/mpianalyze/__init__.py", "share/mpianalyze/examples/first_look.ipynb",
              "share/mpianalyze/examples/patterns/setup_in_loop.sql"]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    need_program("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=BUILD, timeout=600)
    return folder


def test_tarball_works_in_a_folder_with_a_space(packages, mpi):
    [tarball] = packages.glob("*.tar.gz")
    prefix = Path("my tools").resolve()
    prefix.mkdir()
    run("tar", "xf", tarball, "--strip-components=1", "-C", prefix)
    assert [name for name in DOCUMENTED if not (prefix / name).is_file()] == []
    for binary in [*prefix.glob("*bin/*"), *prefix.rglob("*.so")]:
        assert not any(str(SOURCE) in path or str(BUILD) in path
                       for path in re.findall(r"R(?:UN)?PATH.*", run("readelf", "-d", binary).stdout))
    launch(mpi, 2, prefix / "bin/mpirecord", "-o", "run", program(mpi, "planted"), "late_sender")
    assert "extra_work" in run(prefix / "bin/mpianalyze", "run").stdout


def test_debian_package_has_the_files_and_names_its_libraries(packages):
    [package] = packages.glob("*.deb")
    contents = run("dpkg-deb", "--contents", package).stdout
    assert [name for name in DOCUMENTED if f"./usr/{name}\n" not in contents] == []
    assert "libdw1" in run("dpkg-deb", "--field", package, "Depends").stdout


def test_demo_names_its_planted_bottleneck():
    output = run(SOURCE / "scripts/demo", env={"MPIANALYZE_BUILD": str(BUILD)}, timeout=600).stdout
    assert "compute_forces" in output and "particles.c:" in output


def test_user_without_root_is_told_what_to_ask_for():
    need_program("dpkg-query")
    shutil.copy(SOURCE / "scripts/install-deps", ".")
    Path("packages.txt").write_text("build: bash no-such-package|nor-this-one\n")
    Path("sudo").write_text("#!/bin/sh\nexit 1\n")
    Path("sudo").chmod(0o755)
    as_user = ["unshare", "--map-user=1000"] if os.geteuid() == 0 else []
    result = run(*as_user, "./install-deps", "build", status=1, env={"PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    assert result.stderr.endswith("apt-get install --no-install-recommends nor-this-one\n")
