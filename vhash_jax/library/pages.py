"""Results as HTML that needs no other file, for a browser or a notebook."""

import base64
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path

from vhash_jax.library import wording
from vhash_jax.library.records import Video
from vhash_jax.library.results import Groups, Results, Thumbnails

_STYLE = """<style>
.vhash { font: 14px/1.4 system-ui, sans-serif }
.vhash h2 { font-size: 16px; margin: 24px 0 10px; overflow-wrap: anywhere }
.vhash .row { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, 200px) }
.vhash figure { margin: 0; overflow-wrap: anywhere }
.vhash img { width: 200px; height: 130px; object-fit: contain; background: #111 }
.vhash b, .vhash small { display: block }
.vhash small { opacity: .7 }
.vhash em { color: #0a8f5a; font-style: normal; font-weight: 600 }
</style>"""


def of_results(results: Results) -> str:
    cards = (
        _card(
            hit.video,
            results.thumbnails,
            f"Same footage at {wording.span(hit.start, hit.end)}" if hit.start is not None else "",
            f"#{hit.rank} · distance {hit.distance:.4g}",
        )
        for hit in results
    )
    return _section(results.query, cards)


def of_groups(groups: Groups) -> Iterator[str]:
    for number, group in enumerate(groups, 1):
        cards = (
            _card(v, groups.thumbnails, "Keep" if v is group.keeper else "", wording.facts(v))
            for v in group.videos
        )
        yield _section(f"Group {number}: {wording.size(group.spare_bytes)} to spare", cards)


def fragment(sections: Iterable[str]) -> str:
    return f'{_STYLE}<div class="vhash">{"".join(sections) or "Nothing was found."}</div>'


def document(title: str, sections: Iterable[str]) -> str:
    """ASCII only, so it reads the same whatever encoding it is saved in."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    page = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{_text(title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width">'
        f'<meta name="color-scheme" content="light dark"><body style="margin: 24px">'
        f"{fragment(sections)}</body></html>"
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _section(heading: str, cards: Iterable[str]) -> str:
    return f'<h2>{_text(heading)}</h2><div class="row">{"".join(cards)}</div>\n'


def _card(video: Video, thumbnails: Thumbnails, verdict: str, detail: str) -> str:
    jpeg = thumbnails(video.id)
    image = (
        f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
        if jpeg
        else ""
    )
    return (
        f"<figure>{image}<figcaption><b>{_text(Path(video.path).name)}</b><em>{verdict}</em>"
        f"<small>{detail}</small><small>{_text(video.path)}</small></figcaption></figure>"
    )


def _text(value: str) -> str:
    return escape(wording.readable(value))
