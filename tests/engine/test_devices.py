import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.models.ann.members import needs_card
from tests.running import bench, evaluate, scores, trials
from wineeval.engine import jobs
from wineeval.engine.evaluator import Evaluator, cpu_count
from wineeval.engine.jobs import fold_costs, pack
from wineeval.engine.listener import Listener
from wineeval.engine.setup import Supplied, resolve
from wineeval.experiment import Execution, Experiment
from wineeval.models import estimator


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a card")
@pytest.mark.parametrize("model", ["ann2", "xgboost", "tree"])
def test_a_missing_card_is_an_error_before_any_work(cli, model):
    result = cli(f"run --models {model} --device cuda")
    assert (result.code, result.err.count("\n"), "CUDA card" in result.err) == (2, 1, True)


@pytest.mark.cuda
@needs_card
@pytest.mark.parametrize("model", ["ann4", "xgboost"])
def test_the_card_is_used_and_reported(model):
    run = evaluate("red", models=[model, "tree"], device="cuda")
    assert [trial.device for trial in trials(run).values()] == ["cuda", "cpu"]
    assert scores(run, "accuracy")[model] > 0.54


def test_workers_never_outnumber_the_cores():
    assert {Evaluator(Execution(jobs=n), Listener()).workers for n in (999, None)} == {cpu_count()}


def test_a_large_tables_folds_are_taken_one_at_a_time(monkeypatch):
    monkeypatch.setattr(jobs, "MATRIX_BYTES", 0)
    setup = resolve(Experiment(models="gnb,tree,logistic", balance="none"), Supplied())
    queue = pack(setup, fold_costs(setup, setup.trials), False).plain
    assert [unit.fold for job in queue for unit in job.units] == sorted([*range(5)] * 3)


@pytest.mark.parametrize(("device", "slots"), [("cpu", 1), ("cpu", 16), ("cuda", 4)])
def test_every_fold_is_packed_once_and_only_one_worker_gets_the_card(device, slots):
    setup = resolve(Experiment(balance="none,over"), Supplied())
    keys = setup.trials
    queues = pack(setup, fold_costs(setup, keys), device == "cuda")
    taken = {
        slot: list(iter(lambda slot=slot: queues.next_for(slot), None))
        for slot in reversed(range(slots))
    }

    units = [unit for jobs in taken.values() for job in jobs for unit in job.units]
    assert sorted(units) == sorted((key, fold) for key in keys for fold in range(5))
    if device == "cuda":
        assert {job.label for job in taken[0]} == {"ann2", "ann4", "ann7", "xgboost"}
        assert [len(job.units) for job in taken[0][:3]] == [10] * 3
    else:
        assert all(len(job.trials) == 1 for jobs in taken.values() for job in jobs)


def test_only_a_worker_looks_for_the_card():
    script = "import contextlib, sys, wineeval\nwith contextlib.suppress(wineeval.InputError):\n"
    script += "  wineeval.evaluate(models='ann2', device='cuda', balance='none', epochs=1)\n"
    assert not subprocess.call([sys.executable, "-c", script + "sys.exit('torch' in sys.modules)"])


def test_a_run_on_the_cpu_needs_no_torch():
    Path("torch.py").write_text("open('imported', 'w'); raise ImportError")
    done = bench("run --models ann7,gnb --balance none --epochs 2 --format csv")
    assert (done.returncode, done.stdout.count(",ok,")) == (0, 2), done.stderr
    assert not Path("imported").exists()


def test_a_library_without_openmp_says_how_to_get_it(monkeypatch):
    def resolve(name, real=estimator.imported):
        if name.startswith("xgboost"):
            raise ValueError("Library could not be loaded. " * 20 + "@rpath/libomp.dylib")
        return real(name)

    monkeypatch.setattr(estimator, "imported", resolve)
    found = trials(evaluate("red", models="xgboost,gnb"))
    assert (found["gnb"].ok, found["xgboost"].status) == (True, "failed")
    assert "brew install libomp" in found["xgboost"].note
