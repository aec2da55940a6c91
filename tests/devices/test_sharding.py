"""One device, eight devices, and two processes on loopback give the same results."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from devices.worker import TRAIN

import vhash_jax as vh

pytestmark = pytest.mark.slow
WORKER = Path(__file__).with_name("worker.py")


def run_workers(folder, devices, hosts=1):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        coordinator = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = os.environ | {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "PYTHONPATH": str(WORKER.parents[1]),
        "VHASH_CACHE": str(folder / "cache"),
    }
    joining = [[coordinator, str(hosts), str(host)] * (hosts > 1) for host in range(hosts)]
    workers = [
        subprocess.Popen(
            [sys.executable, WORKER, folder / f"{host}.npz", folder, *joining[host]],
            env=environment,
        )
        for host in range(hosts)
    ]
    try:
        assert [worker.wait(timeout=600) for worker in workers] == [0] * hosts
    finally:
        for worker in workers:
            worker.kill()
    return [np.load(folder / f"{host}.npz") for host in range(hosts)]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Videos, and a training run that was stopped halfway."""
    folder, calls = tmp_path_factory.mktemp("start"), iter([0.0])
    vh.video.write_synthetic(folder / "videos", each=1)
    with pytest.raises(StopIteration):
        vh.methods.DCH(bits=8, steps=100, batch=21).fit(
            TRAIN, checkpoints=folder / "checkpoints", validate=lambda hasher: next(calls)
        )
    return folder


@pytest.fixture(scope="module")
def alone(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    shutil.copytree(start / "videos", folder / "videos")
    return run_workers(folder, devices=1)[0]


@pytest.mark.parametrize(("devices", "hosts"), [(8, 1), (1, 2)])
def test_results_do_not_depend_on_the_devices(start, alone, tmp_path, devices, hosts):
    folder = shutil.copytree(start, tmp_path / "copy")
    for results in run_workers(folder, devices, hosts):
        assert results["devices"] == devices * hosts
        for name in set(alone) - {"devices"}:
            tolerance = {"exact": 0, "gradient": 1e-5, "scores": 1e-3}[name.split()[0]]
            scale = max(np.abs(alone[name]).max(), 1e-2)
            np.testing.assert_allclose(results[name], alone[name], 0, tolerance * scale, True, name)
        np.testing.assert_array_equal(results["scores"] > 0, alone["scores"] > 0)
    assert len(list(folder.glob("checkpoints/run-*"))) == 1
