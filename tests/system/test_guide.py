"""The guide's commands work, and find what it says that they find."""
import pytest

from guide import follow
from harness import need_program

PAGES = {
    "first-report.md": ["PairLJCut::compute", "MPI_Init", "would take"],
    "imbalance.md": [r"Load imbalance, a fix gains [^:]*: LAMMPS_NS::PairLJCut::compute", "balanced takes"],
    "files.md": ["Dump::write", r"traj\.lammpstrj", r"rarely takes .*% less"],
    "python.md": [r"update_histogram \(ensemble.py:15\)", "Load imbalance", "would take"],
    "hang.md": ["Deadlock", "LAMMPS_NS::Comm"],
    "long-runs.md": ["lmp", "imbalance"],
}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_is_followed(page):
    need_program("lmp")
    follow(page, *PAGES[page])
