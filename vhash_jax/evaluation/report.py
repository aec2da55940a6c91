"""A folder of results: the reports of several configs, and the trials that they share."""

from pathlib import Path

from vhash_jax import storage
from vhash_jax.evaluation import markup, plots, tables
from vhash_jax.evaluation.results import Results

FORMAT = storage.Format("results", 1)


def open_store(path: storage.PathLike) -> Path:
    """Claim the results folder `path`, and return where it keeps finished trials."""
    with FORMAT.locked_folder(path) as folder:
        return folder / "trials"


def write(results: Results, path: storage.PathLike, name: str) -> list[Path]:
    """Write NAME.json, .md, .tex, .csv and the plots into the folder `path`; return the files."""
    title, made = results.experiment.title, tables.tables(results)
    texts = {
        f"{name}.md": markup.markdown(title, made).encode(),
        f"{name}.tex": markup.latex(title, made).encode(),
        # Excel reads UTF-8 only after a byte-order mark.
        f"{name}.csv": markup.spreadsheet(list(tables.records(results))).encode("utf-8-sig"),
    }
    files = texts | {f"{name}-{ending}": content for ending, content in plots.pictures(results)}
    with FORMAT.locked_folder(path) as folder:
        FORMAT.write_json(folder / f"{name}.json", results.to_json())
        for file_name, content in files.items():
            with storage.atomic_write(folder / file_name) as file:
                file.write(content)
    return [Path(path) / file_name for file_name in (f"{name}.json", *files)]
