"""The code in the docs runs, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
from helpers import clustered

import vhash_jax as vh
from vhash_jax.methods import registry

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_a_new_method_takes_under_thirty_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_METHODS", {})
    (code,) = python_blocks("docs/adding-a-method.md")
    assert code.count("\n") < 30
    exec(code, {"__name__": __name__})
    vh.methods.get("bisectors", bits=20).fit(clustered()).save(tmp_path)
    videos = clustered(seed=1)
    codes = vh.load(tmp_path).encode(videos)
    assert (
        vh.mean_average_precision(codes, codes, videos.labels, videos.labels) > 0.7
    )  # Luck gives 0.3.


def test_the_readmes_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("vhash_jax.extraction.extractor.DEFAULT_BACKBONE", "thumbnail")
    vh.video.write_synthetic("videos", each=2)[0].rename("clip.mp4")
    names = {}
    exec("\n".join(python_blocks("README.md")), names)
    assert names["hits"].positions.shape == (1, 5)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
