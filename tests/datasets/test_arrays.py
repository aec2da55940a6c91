"""Features and codes that other programs made."""

import io
import zipfile

import numpy as np
import pytest
import scipy.io

import vhash_jax as vh
from vhash_jax.datasets import is_feature_source, read_codes, read_features

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.random.default_rng(0).normal(size=(3, 2, 5)).astype(np.float32)
IDS, LABELS = ("cat/a.mp4", "cat/longer.mp4", "dog/c.mp4"), ["cat", "cat", "dog"]
BITS = np.random.default_rng(0).integers(2, size=(5, 12), dtype=np.uint8)
FORMATS = ["a.npz", "a.h5", "a.mat", "v73.mat"]


def save(path, **arrays):
    arrays = {name: np.asarray(value) for name, value in arrays.items()}
    if path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
    elif path.name == "v73.mat":
        save_as_matlab_73(path, arrays)
    elif path.suffix == ".mat":
        scipy.io.savemat(path, arrays)
    else:
        with h5py.File(path, "w") as file:
            for name, value in arrays.items():
                file[name] = value.tolist() if value.dtype.kind == "U" else value
    return path


def save_as_matlab_73(path, arrays):
    """HDF5 behind MATLAB's header: axes reversed, and text as cells that refer to characters."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in arrays.items():
            if value.dtype.kind == "U":
                cells = []
                for text in value.tolist():
                    letters = np.array([[ord(letter)] for letter in text], np.uint16)
                    cell = file.create_dataset(f"#refs#/{name}{len(cells)}", data=letters)
                    cell.attrs["MATLAB_class"] = np.bytes_("char")
                    cells.append(cell.ref)
                value = np.array(cells, h5py.ref_dtype)
            file[name] = np.atleast_2d(value).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("values", [VALUES, VALUES[:, 0], VALUES[:, 0].T])
def test_features_with_names_and_labels(tmp_path, name, values):
    path = save(tmp_path / name, Features=values, ids=IDS, labels=LABELS, fps=[25])
    assert is_feature_source(path)
    features = read_features(path)
    expected = VALUES.reshape(6, 5) if values.ndim == 3 else VALUES[:, 0]
    np.testing.assert_array_equal(features.values, expected)
    assert (features.ids, list(features.labels)) == (IDS, LABELS)


@pytest.mark.parametrize("name", FORMATS)
def test_labels_as_numbers_or_marks(tmp_path, name):
    path = save(tmp_path / name, cnn=VALUES, y=[4.0, 4.0, 7.0])
    assert list(read_features(path).labels) == [4, 4, 7]
    save(path, X=VALUES, labels=[[1, 1], [0, 0], [0, 1]])
    assert list(read_features(path).labels) == [(0, 1), (), (1,)]


def test_videos_of_several_lengths(tmp_path):
    videos = dict(zip(IDS, [VALUES[0], VALUES[1, 0], VALUES[2]], strict=True))
    for name, frames in videos.items():
        (tmp_path / "folder" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "folder" / name, frames)
    cells = np.array([*videos.values()], object)
    sources = [save(tmp_path / name, **videos) for name in ("a.npz", "a.h5")]
    sources += [save(tmp_path / "a.mat", features=cells, labels=LABELS), tmp_path / "folder"]
    for source in sources:
        assert is_feature_source(source)
        features = read_features(source)
        assert (features.counts.tolist(), list(features.labels)) == ([2, 1, 2], LABELS)
        np.testing.assert_array_equal(features.values, np.vstack(list(videos.values())))
    (tmp_path / "folder/cat/a.mp4").touch()
    assert not is_feature_source(tmp_path / "folder")
    assert not is_feature_source(tmp_path / "folder/cat/a.mp4")


def test_nameless_rows_take_labels_in_order(tmp_path):
    np.save(tmp_path / "a.npy", VALUES.astype(">f8"))
    np.save(tmp_path / "labels.npy", LABELS)
    (tmp_path / "labels.txt").write_text("label\ncat\ncat\ndog\n")
    (tmp_path / "labels.csv").write_text("id,label\n2,dog\n0,cat\n1,cat\n")
    for labels in (LABELS, *tmp_path.glob("labels.*")):
        features = read_features(tmp_path / "a.npy", labels)
        assert list(features.labels) == LABELS
    np.testing.assert_array_equal(features.frames(2), VALUES[2])
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    with pytest.raises(vh.Error, match=r"3 videos, but .* has 2 labels"):
        read_features(tmp_path / "a.npy", tmp_path / "labels.txt")


@pytest.mark.parametrize("name", ["ours.npz", "ours.features", "ours.h5"])
def test_our_own_files_under_any_name(tmp_path, name):
    vh.Features.from_arrays(VALUES, LABELS, IDS, views=[2, 3]).save(tmp_path / name)
    assert is_feature_source(tmp_path / name)
    features = read_features(tmp_path / name, {"c": 1, "a": 2, "longer": 3})
    assert (features.recipe.views, list(features.labels)) == ((2, 3), [2, 3, 1])


def test_a_data_sets_lists_attach_to_features(shared):
    path = shared / "data/features/jhmdb-siglip-base.npz"
    features = read_features(path, shared / "data/jhmdb")
    assert list(features.labels) == np.load(path)["labels"].tolist()
    assert np.bincount(features.catalog.splits["1"]).tolist() == [0, 660, 268]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": np.array([VALUES[0], None], object)}, "pickled"),
        ({"features": np.where(VALUES[1, 1, 1] == VALUES, np.nan, VALUES)}, "video 1 hold NaN"),
        ({"features": VALUES.astype(float) * 1e300}, "infinity"),
        ({"features": VALUES[0, 0]}, "must be shaped"),
        ({"features": VALUES[:0]}, "must be shaped"),
        ({"features": VALUES.astype(str)}, "real numbers"),
        ({"features": VALUES, "labels": [1, 2]}, "3 videos but 2 labels"),
        ({"features": VALUES, "ids": ["a"]}, "3 videos but 1 ids"),
        ({"rgb": VALUES[0], "flow": VALUES[1], "labels": [1, 2]}, "Name the features"),
        ({"train_features": VALUES[0], "test_features": VALUES[1]}, "Name the features"),
        ({}, "holds nothing"),
    ],
)
def test_unusable_features_are_refused(tmp_path, arrays, message):
    with pytest.raises(vh.Error, match=message):
        read_features(save(tmp_path / "a.npz", **arrays))


@pytest.mark.parametrize("name", [*FORMATS, "a.npy"])
def test_cut_and_foreign_files_are_refused_by_name(tmp_path, name):
    path = tmp_path / name
    np.save(path, VALUES) if name == "a.npy" else save(path, features=VALUES)
    for content in (path.read_bytes()[:-40], b"", b"some text\n" * 50):
        path.write_bytes(content)
        with pytest.raises(vh.Error, match=name):
            read_features(path)


def test_declared_sizes_are_checked_before_allocating(tmp_path):
    shape, header = (10**9, 4096), io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("features.npy", header.getvalue())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("features", shape, "f4", chunks=(1, 4096))
    small = save(tmp_path / "a.mat", features=VALUES[0]).read_bytes()
    sizes = [np.array(size, "<i4").tobytes() for size in (VALUES[0].shape, shape)]
    (tmp_path / "a.mat").write_bytes(small.replace(*sizes))
    for path in tmp_path.iterdir():
        with pytest.raises(vh.Error, match="declares"):
            read_features(path)


def test_hdf5_cannot_read_other_files(tmp_path):
    (tmp_path / "private").write_bytes(bytes(16))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("features", (2, 2), "f4", external=[(tmp_path / "private", 0, 16)])
    with pytest.raises(vh.Error, match="refers to other files"):
        read_features(tmp_path / "a.h5")


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("form", ["packed", "0/1", "+-1", "scores"])
def test_codes_in_any_form(tmp_path, name, form):
    packed = np.packbits(BITS, axis=1, bitorder="little")
    codes = {"packed": packed, "0/1": BITS, "+-1": 2 * BITS.astype(np.int8) - 1}.get(
        form, BITS - 0.3
    )
    arrays = {"db_codes": codes[:3], "queries": codes[3:], "bits": 12}
    found = read_codes(save(tmp_path / name, **arrays, db_labels=LABELS, query_labels=[1, 2]))
    np.testing.assert_array_equal(found.database.unpacked(), BITS[:3])
    np.testing.assert_array_equal(found.queries.unpacked(), BITS[3:])
    assert (list(found.database_labels), list(found.query_labels)) == (LABELS, [1, 2])


def test_codes_take_labels_from_elsewhere(tmp_path):
    np.save(tmp_path / "a.npy", BITS)
    alone = read_codes(tmp_path / "a.npy", range(5))
    assert (alone.queries, list(alone.database_labels)) == (None, [0, 1, 2, 3, 4])
    arrays = {"database": BITS[:3], "database_ids": IDS, "queries": BITS[:1], "query_ids": ["q"]}
    named = read_codes(save(tmp_path / "a.npz", **arrays), {"q": 0, "a": 1, "c": 2, "longer": 3})
    assert (list(named.database_labels), list(named.query_labels)) == ([1, 3, 2], [0])
    assert named.database.ids == IDS


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"codes": BITS * 0.8 + 0.1}, "neither 0/1"),
        ({"codes": BITS, "labels": [1, 2]}, "5 videos but 2 labels"),
        ({"database": BITS, "queries": BITS[:, :8]}, "8-bit codes with 12-bit"),
        ({"one": BITS, "two": BITS}, "Name the codes"),
    ],
)
def test_unusable_codes_are_refused(tmp_path, arrays, message):
    with pytest.raises(vh.Error, match=message):
        read_codes(save(tmp_path / "a.npz", **arrays))
