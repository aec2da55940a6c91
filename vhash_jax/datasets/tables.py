"""Label tables as people save them."""

import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from vhash_jax.catalog import Catalog
from vhash_jax.datasets import folders
from vhash_jax.datasets.matching import Matcher, has_ending, path_parts
from vhash_jax.datasets.text import read_lines, read_text, some
from vhash_jax.errors import Error, VideoWarning
from vhash_jax.labels import Labels, Name
from vhash_jax.storage import PathLike

_DELIMITERS = "\t;,| "
_SAMPLE_ROWS = 1000
# Headings, in lower case without spacing. Of the kinds of label, the first that is there counts.
_VIDEO = re.compile(r"(video|clip|movie|youtube)?(file)?(name|path|id)?s?(?<=..)")
_LABELS = [
    re.compile(rf"({words})(names?)?\d*")
    for words in ("labels?", "class|classes", "category|categories", "tags?|actions?|genres?")
]
_SPLIT = re.compile("split|subset|set|partition")
_SOURCE = re.compile("source|group")
_NO_LABEL = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null"})
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
# Without leading zeros, which make "007" a name. NumPy's savetxt writes exponents.
_DECIMAL = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d{1,30})?([eE][+-]0\d)?")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass
class _Columns:
    """Which column holds what. `marks` names the class of each column of zeros and ones."""

    video: int
    labels: list[int] = field(default_factory=list)
    marks: dict[int, str] = field(default_factory=dict)
    split: int | None = None
    source: int | None = None


def read_label_table(path: PathLike, ids: Sequence[str]) -> Catalog:
    """The labels, and any split and sources, that a CSV, TSV or plain list gives these videos.

    Rows without a video are an error if videos also lack a row, as that is how a typing mistake
    looks; either alone is a warning.
    """
    path, matcher = Path(path), Matcher(ids)
    rows, video = _parse(path, matcher)
    header, rows = _split_header(rows, video, matcher)
    columns = _columns(path, header, rows, video)
    names = [row.cell(video) for row in rows]
    videos = matcher.match(names, [f"{path}, line {row.line}" for row in rows])
    _report_unmatched(path, ids, rows, names, videos)

    labels: list[list[Name]] = [[] for _ in ids]
    roles, sources = [""] * len(ids), [""] * len(ids)
    spellings: dict[str, tuple[str, int]] = {}
    for row, found in zip(rows, videos, strict=True):
        if found is None:
            continue
        place = f"{path}, line {row.line}"
        for label in _labels_in(row, columns):
            if _SPREADSHEET_ERROR.fullmatch(label):
                raise Error(f"{place}: {label} is a spreadsheet's error, not a label.")
            if _DECIMAL.fullmatch(label) and isinstance(_as_name(label), str):
                raise Error(f"{place}: a label must be a name or a whole number, not {label}.")
            first, line = spellings.setdefault(label.casefold(), (label, row.line))
            if first != label:
                raise Error(f"{place}: the label {label!r} is spelled {first!r} on line {line}.")
            labels[found].append(_as_name(label))
        role = row.cell(columns.split).lower()
        if role and role not in folders.ROLES:
            raise Error(f"{place}: the split must be train, test or val, not {role!r}.")
        if role and roles[found] not in ("", role):
            raise Error(f"{place}: {ids[found]} is in both {roles[found]} and {role}.")
        roles[found] = role or roles[found]
        sources[found] = row.cell(columns.source) or sources[found]
    if not any(labels + roles + sources):
        raise Error(f"{path} names videos but gives no labels; add a column headed 'label'.")
    return Catalog(
        tuple(ids),
        Labels.from_lists(labels) if any(labels) else None,
        tuple(s or id_ for s, id_ in zip(sources, ids, strict=True)) if any(sources) else None,
        folders.split_of(roles),
    )


def read_label_column(path: Path, count: int) -> Labels | None:
    """The labels of `count` nameless videos, if the file is just that: one label a line."""
    lines = read_lines(path)
    if lines and _heads_labels(lines[0][1]):
        lines = lines[1:] if len(lines) != count else lines
    if any(re.search(r"[,;|\t]|^\d+ ", line) for _, line in lines):
        return None
    if len(lines) != count:
        raise Error(f"There are {count} videos, but {path} has {len(lines)} labels.")
    labels = [line.strip('"') for _, line in lines]
    return Labels.from_lists([] if x.lower() in _NO_LABEL else [_as_name(x)] for x in labels)


def _parse(path: Path, matcher: Matcher) -> tuple[list[_Row], int]:
    """The rows under the delimiter that finds most videos, and the column that holds them."""
    text = read_text(path)
    tried = []
    for delimiter in _DELIMITERS:
        sample = list(islice(_rows(path, text, delimiter, strict=False), _SAMPLE_ROWS))
        hits: Counter[int] = Counter()
        for row in sample:
            for column, cell in enumerate(row.cells):
                # File names count even without a video, as ours may all come later in the table.
                hits[column] += bool(cell) and 2 * matcher.knows(cell) + has_ending(cell)
        for column in _headed_as_labels(sample):
            del hits[column]  # Numbered classes look like numbered videos.
        column = max(hits, key=hits.__getitem__, default=0)
        tried.append((hits[column], sum(len(row.cells) > 1 for row in sample), delimiter, column))
    *_, delimiter, column = max(tried, key=lambda trial: trial[:2])
    rows = list(_rows(path, text, delimiter, strict=True))
    if not rows:
        raise Error(f"{path} is empty.")
    return rows, column


def _headed_as_labels(rows: list[_Row]) -> list[int]:
    for row in rows:
        if any(_VIDEO.fullmatch(_heading(cell)) for cell in row.cells):
            return [column for column, cell in enumerate(row.cells) if _heads_labels(cell)]
    return []


def _heads_labels(cell: str) -> bool:
    return any(pattern.fullmatch(_heading(cell)) for pattern in _LABELS)


def _rows(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if strict and any(map(has_ending, re.split(r'[,;\t"]', _later_lines(cells)))):
                raise csv.Error("a quotation mark is not closed")
            if delimiter == " ":  # A file's name may hold spaces; its ending shows where it stops.
                stop = next((i + 1 for i, cell in enumerate(cells) if has_ending(cell)), 1)
                cells = [" ".join(cells[:stop]), *cells[stop:]] if cells else []
            if cells:
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise Error(f"{path}, line {line}: {error}.") from error


def _later_lines(cells: list[str]) -> str:
    return ",".join(cell.partition("\n")[2].replace("\n", ",") for cell in cells if "\n" in cell)


def _split_header(rows: list[_Row], video: int, matcher: Matcher) -> tuple[_Row | None, list[_Row]]:
    """Set apart the header, and drop titles above it and repeats of it."""

    def names_a_file(row: _Row) -> bool:
        return has_ending(row.cell(video)) or (
            bool(row.cell(video)) and matcher.knows(row.cell(video))
        )

    first = next((i for i, row in enumerate(rows) if names_a_file(row)), len(rows))
    headed = [i for i in range(first) if _VIDEO.fullmatch(_heading(rows[i].cell(video)))]
    if headed:
        start = headed[-1] + 1
    else:
        # Without a known heading, rows that hold a label of later rows are data.
        values = {cell for row in rows[first:] for cell in row.cells if cell}
        start = next((i for i in range(first) if _is_like_data(rows[i], video, values)), first)
    header = rows[start - 1] if start else None
    if header and not headed and len(header.cells) < 2:
        header = None
    return header, [row for row in rows[start:] if not header or row.cells != header.cells]


def _is_like_data(row: _Row, video: int, values: set[str]) -> bool:
    numbered = len(row.cells) > 1 and any(map(str.isdigit, row.cell(video)))
    return (numbered and " " not in row.cell(video)) or not values.isdisjoint(row.cells)


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _columns(path: Path, header: _Row | None, rows: list[_Row], video: int) -> _Columns:
    width = max((len(row.cells) for row in rows), default=0)
    values = {c: {row.cell(c) for row in rows} - {""} for c in range(width) if c != video}
    headings = {c: _heading(header.cell(c)) if header else "" for c in values if values[c]}

    def headed(pattern: re.Pattern[str]) -> list[int]:
        return [column for column, heading in headings.items() if pattern.fullmatch(heading)]

    roles = [c for c in headings if {v.lower() for v in values[c]} <= folders.ROLES.keys()]
    labels = next(filter(None, map(headed, _LABELS)), [])
    if header and rows and not labels and any(map(_heads_labels, header.cells)):
        raise Error(f"{path}, line {header.line}: the column of labels is empty.")
    # "train" is also a class, so only a heading or a second role makes a column the split.
    splits = headed(_SPLIT) or [c for c in roles if c not in labels and len(values[c]) > 1]
    columns = _Columns(video, labels, split=next(iter(splits), None))
    columns.source = next(iter(headed(_SOURCE)), None)
    others = [c for c in headings if c not in (*labels, columns.split, columns.source)]
    # A spreadsheet's or pandas' row numbers.
    others = [c for c in others if c > video or not _counts_rows(values[c], len(rows))]
    if header and (beyond := [c for c in others if c >= len(header.cells)]):
        last = len(header.cells) - 1
        if last not in (labels or others):
            line = next(row.line for row in rows if len(row.cells) > len(header.cells))
            raise Error(f"{path}, line {line}: there are more cells than the header has.")
        columns.labels = [*(labels or [last]), *beyond]
        others = [c for c in others if c < last]
    if columns.labels and (labels or not others):
        return columns
    if header and len(others) > 1 and all(values[c] <= {"0", "1"} for c in others):
        columns.marks = {column: header.cell(column) for column in others}
    elif len(others) + len(columns.labels) <= 1 or (not header and _are_alike(others, values)):
        columns.labels = others
    else:
        line = (header or rows[0]).line
        raise Error(
            f"{path}, line {line}: several columns could hold the labels; head the right one "
            "'label' and the videos' column 'video'."
        )
    return columns


def _counts_rows(values: set[str], rows: int) -> bool:
    return rows > 1 and any(values == set(map(str, range(n, n + rows))) for n in (0, 1))


def _are_alike(columns: list[int], values: dict[int, set[str]]) -> bool:
    """Whether these can all be labels: not words beside numbers, and not a table of marks."""
    numeric = {all(map(_NUMBER.fullmatch, values[column])) for column in columns}
    return len(numeric) == 1 and not all(values[column] <= {"0", "1"} for column in columns)


def _labels_in(row: _Row, columns: _Columns) -> list[str]:
    if columns.marks:
        return [name for column, name in columns.marks.items() if row.cell(column) == "1"]
    if not columns.labels and columns.split is None and columns.source is None:
        return list(path_parts(row.cell(columns.video))[-2:-1])  # As in UCF101's test lists.
    labels = []
    for cell in map(row.cell, columns.labels):
        if cell.startswith("[") and cell.endswith("]"):  # A list, as Python prints it.
            cell = re.sub(r"""['"]\s*,\s*['"]""", ",", cell[1:-1].strip().strip("'\""))
        cell = unicodedata.normalize("NFC", cell)
        labels += [" ".join(label.split()) for label in re.split(r"[;,|\n]", cell)]
    return [label for label in labels if label.lower() not in _NO_LABEL]


def _as_name(label: str) -> Name:
    number = Fraction(label) if _DECIMAL.fullmatch(label) else None
    return int(number) if number is not None and number.denominator == 1 else label


def _report_unmatched(
    path: Path, ids: Sequence[str], rows: list[_Row], names: list[str], videos: list[int | None]
) -> None:
    stray = [
        f"line {row.line} ({name[:80]!r})"
        for row, name, video in zip(rows, names, videos, strict=True)
        if video is None
    ]
    matched = set(videos)
    bare = [id_ for video, id_ in enumerate(ids) if video not in matched]
    if len(bare) == len(ids):
        raise Error(f"No row of {path} names one of the videos, such as {some(ids[:2])}.")
    if stray and bare:
        raise Error(
            f"{path}: no video matches {some(stray)}, and no row names {some(bare)}. "
            "Correct those rows or remove them."
        )
    if stray:
        warnings.warn(f"{path}: no video matches {some(stray)}.", VideoWarning, stacklevel=3)
    if bare:
        message = f"{path} has no row for {some(bare)}; they get no label."
        warnings.warn(message, VideoWarning, stacklevel=3)
