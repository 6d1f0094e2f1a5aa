"""A real scheduler and two workers, on loopback."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import wineeval
from tests.running import bench, digests, trials, wait_until

distributed = pytest.importorskip("distributed")
GRID = "--models tree,ann2,w=trouble:Waits --balance none,smote,prior --epochs 3"


def test_a_cluster_gives_the_local_predictions_though_a_worker_is_killed(monkeypatch):
    shutil.copy(Path(__file__).with_name("trouble.py"), "trouble.py")
    monkeypatch.syspath_prepend(Path.cwd())
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        ThreadPoolExecutor() as threads,
    ):
        address = cluster.scheduler_address
        running = threads.submit(bench, f"run {GRID} --cluster {address} --out a", timeout=300)
        try:
            wait_until(lambda: running.done() or list(Path().glob("*.pid")))
            psutil.Process(int(next(Path().glob("*.pid")).stem)).parent().kill()
        finally:
            Path("go").touch()
        assert running.result().returncode == 0, running.result().stderr
        late = bench(
            "run --models h=trouble:Hangs,gnb --balance none --timeout 1 --out c",
            "--cluster",
            address,
        )

    assert bench(f"run {GRID} --out b").returncode == 0
    assert digests(wineeval.load_run("a")) == digests(wineeval.load_run("b"))
    assert late.returncode == 3, late.stderr
    assert [trial.status for trial in trials(wineeval.load_run("c")).values()] == ["timeout", "ok"]
