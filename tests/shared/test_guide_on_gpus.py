"""The guide's case on GPUs, which reads a published trace."""
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from guide import follow  # noqa: E402


def test_the_page_is_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [trace] = Path(os.environ["MPIANALYZE_SHARED_TRACES"]).parent.glob("gpu-traces/*cloverleaf")
    Path("cloverleaf").symlink_to(trace)
    follow("gpu.md", "calc_dt_kernel_100_gpu", "would take")
