import os

import pytest

from harness import MPIS

os.environ.pop("DEBUGINFOD_URLS", None)  # some distributions set it for everybody
os.environ.pop("MPIANALYZE_PATTERNS", None)


@pytest.fixture(params=MPIS)
def mpi(request):
    """Runs the test once for each MPI library."""
    return request.param


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI has every privilege and package, so a skip there is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
