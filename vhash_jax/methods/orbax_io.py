"""Trees of NumPy arrays as Orbax checkpoints, written by one process alone."""

import shutil
from pathlib import Path
from typing import Any

from vhash_jax import devices


def write(path: Path, tree: Any) -> None:
    """Raises OSError on failure, and leaves nothing at `path`."""
    try:
        _checkpointer().save(path.resolve(), tree)
    except ValueError as error:  # TensorStore reports a full disk this way.
        raise OSError(str(error).splitlines()[0][:200]) from error
    finally:
        for unfinished in path.parent.glob(f"{path.name}.orbax-checkpoint-tmp*"):
            shutil.rmtree(unfinished, ignore_errors=True)


def read(path: Path) -> Any:
    """Raises ValueError if the checkpoint is missing or damaged."""
    try:
        return _checkpointer().restore(path.resolve())
    except Exception as error:  # Orbax raises plain Exception for unreadable arrays.
        raise ValueError(f"Orbax cannot restore {path.name}") from error


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    # Every host holds the same arrays, so the writer must not wait for the others.
    host = devices.host()[0]
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
