"""What earlier releases stored still opens whole, and gives what it gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from reliability.make_stored import results

SAMPLES = sorted(Path(__file__).with_name("stored").glob("*.zip"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.stem)
def test_a_stored_sample_gives_its_recorded_results(sample, tmp_path):
    shutil.unpack_archive(sample, tmp_path)
    recorded_exact, recorded_real = json.loads((tmp_path / "results.json").read_bytes())
    exact, real = results(tmp_path)
    assert exact == recorded_exact
    for name, values in recorded_real.items():
        np.testing.assert_allclose(real[name], values, atol=1e-3, err_msg=name)
