import os
import sys

import pytest

import vhash_jax as vh
from vhash_jax.video import find_videos


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_videos_are_found_by_ending_at_any_depth(tmp_path):
    videos = ["A.MP4", "cat/clip.mov", "dog/clip.mov", "dog/old.mp4/a.b.WebM"]
    if sys.platform == "linux":
        videos.append(os.fsdecode(b"\xe9t\xe9.avi"))
    others = ["._A.MP4", "cat/notes.txt", "mp4"]
    touch(tmp_path, *videos, *others, ".Trash/a.mp4", "__MACOSX/cat/clip.mov")
    found = find_videos(tmp_path)
    assert found.names == videos
    assert list(found) == [tmp_path / name for name in videos]
    assert found.ignored == sorted([*others, ".Trash", "__MACOSX"])
    assert found.skipped == []


def test_links_are_followed_once_and_never_upwards(tmp_path):
    touch(tmp_path, "videos/real/a.mp4", "elsewhere/b.mp4", "private.mp4")
    folder = tmp_path / "videos"
    links = {
        "alias": "real",
        "real/loop": "..",
        "up": "..",
        "more": "../elsewhere",
        "c.mp4": "real/a.mp4",
        "gone.mp4": "nowhere",
        "self": "self",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.mp4")
    found = find_videos(folder)
    assert found.names == ["c.mp4", "more/b.mp4", "real/a.mp4"]
    reasons = dict(found.skipped)
    assert reasons.keys() == {"alias", "real/loop", "up", "gone.mp4", "self", "pipe.mp4"}
    assert reasons["alias"] == "it is the same folder as real"


def test_a_folder_that_cannot_be_read_is_reported(tmp_path, monkeypatch):
    touch(tmp_path, "open/a.mp4", "locked/b.mp4")
    scandir = os.scandir

    def refusing(path):  # File modes do not stop root, which often runs the tests.
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        found = find_videos(tmp_path)
        with pytest.raises(vh.Error, match="locked: Permission denied"):
            find_videos(tmp_path / "locked")
    assert found.names == ["open/a.mp4"]
    assert found.skipped == [("locked", "the folder cannot be read: Permission denied")]
