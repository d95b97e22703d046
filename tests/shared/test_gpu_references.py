"""The published traces of CUDA programs."""
import json
import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import MPIANALYZE, analyze, run  # noqa: E402

TRACES = Path(os.environ["MPIANALYZE_SHARED_TRACES"]).parent / "gpu-traces"


def predict(anchor, *options):
    return json.loads(run(MPIANALYZE, "predict", anchor, "--json", "-", *options).stdout)


def test_the_path_of_cloverleaf_runs_through_its_kernels():
    report = analyze(TRACES / "casita-cloverleaf")
    kernels = report["gpu"]["kernels"]
    assert sum(kernel["count"] for kernel in kernels.values()) == 7610
    assert sum(kernel["time"] for kernel in kernels.values()) == pytest.approx(8.91, abs=0.005)
    assert max(kernels, key=lambda name: kernels[name]["on_path"]) == "calc_dt_kernel_100_gpu"
    path = report["critical_path"]
    assert path["per_region"]["cuStreamSynchronize"] < 0.02 * path["length"]
    assert not report["healthy"]
    assert any(one["kind"] == "gpu_kernel" and "calc_dt_kernel_100_gpu" in one["where"] for one in report["findings"])
    faster = predict(TRACES / "casita-cloverleaf", "--speedup", "calc_dt_kernel_100_gpu=2")
    on_path = kernels["calc_dt_kernel_100_gpu"]["on_path"]
    assert faster["measured"] - faster["predicted"] == pytest.approx(on_path / 2, 0.1)


def test_mangled_kernels_get_their_names():
    kernels = analyze(TRACES / "casita-cuda-simple")["gpu"]["kernels"]
    assert {name: kernel["count"] for name, kernel in kernels.items()} == {"jacobi_kernel": 20, "copy_kernel": 20}


@pytest.mark.parametrize("anchor", sorted(TRACES.rglob("*.otf2")), ids=lambda path: path.parent.name)
def test_the_figures_agree(anchor):
    report = analyze(anchor)
    path = report["critical_path"]
    assert sum(path["per_region"].values()) == pytest.approx(path["length"])
    assert predict(anchor)["predicted"] == path["length"]
    assert analyze(anchor, "-j", "1", "--memory", "64M") == report
