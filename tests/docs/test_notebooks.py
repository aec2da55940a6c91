"""Both notebooks run from top to bottom on small data, and hold no output."""

import json
from pathlib import Path

import numpy as np
import pytest

import vhash_jax as vh

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def execute(name, folder, **parameters):
    """Returns what the cells displayed."""
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    notebook = nbformat.read(NOTEBOOKS / name, as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    cell.source += "".join(f"\n{key} = {value!r}" for key, value in parameters.items())
    nbclient.execute(notebook, cwd=str(folder))
    return [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_no_output_is_kept(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_text())["cells"])


@pytest.mark.slow
def test_the_quick_start(tmp_path):
    shown = execute("quickstart.ipynb", tmp_path, BACKBONE="thumbnail")
    assert sum(item.get("text/html", "").count("<img") for item in shown) >= 15
    assert np.load(tmp_path / "exported" / "codes.npy").shape == (20, 8)


@pytest.mark.slow
def test_the_reproduction_through_tfds(tmp_path):
    tfds = pytest.importorskip("tensorflow_datasets")
    paths = vh.video.write_synthetic(tmp_path / "videos", each=4)

    class Scenes(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            video = tfds.features.Tensor(shape=(None, 180, 240, 3), dtype=np.uint8)
            label = tfds.features.ClassLabel(names=sorted({path.parent.name for path in paths}))
            features = tfds.features.FeaturesDict({"video": video, "label": label})
            return tfds.core.DatasetInfo(builder=self, features=features)

        def _split_generators(self, downloads):
            test, train = paths[::4], [path for path in paths if path not in paths[::4]]
            return {"train": self._generate_examples(train), "test": self._generate_examples(test)}

        def _generate_examples(self, paths):
            for path in paths:
                yield (
                    path.name,
                    {"video": vh.read_frames(path, 3).pixels, "label": path.parent.name},
                )

    builder = Scenes(data_dir=tmp_path / "tfds", file_format="array_record")
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    data = f"tfds:{builder.data_dir}"
    shown = execute("ucf101_tpu.ipynb", tmp_path, DATA=data, BACKBONE="thumbnail", FRAMES=3)
    assert sum("image/png" in item for item in shown) == 4
    assert (tmp_path / "ucf101-dch" / "export.json").exists()
