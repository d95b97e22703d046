"""Sums by SQL equal the JSON's on the traces of other tools."""
import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import MPIANALYZE, SOURCE, run  # noqa: E402
from sql_sums import assert_sums_equal_the_jsons  # noqa: E402

SHARED = Path(os.environ["MPIANALYZE_SHARED_TRACES"]).parent
ANCHORS = sorted([*SHARED.glob("traces/**/*.otf2"), *SHARED.glob("gpu-traces/**/*.otf2")])


@pytest.mark.parametrize("anchor", ANCHORS, ids=lambda path: str(path.relative_to(SHARED)))
def test_sums_equal_the_jsons_and_the_examples_run(anchor):
    assert_sums_equal_the_jsons(anchor)
    run(MPIANALYZE, anchor, "--pattern", SOURCE / "share/examples/patterns")
    assert "MPI_" in run(MPIANALYZE, "events", anchor, "--rank", "0").stdout
