"""A long forest takes the cores that would otherwise idle, and nothing else takes any."""

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from wineeval.engine import jobs
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.fitting import Work
from wineeval.engine.listener import Listener
from wineeval.engine.pool import LocalPool
from wineeval.engine.schedule import Schedule
from wineeval.engine.setup import Supplied, resolve
from wineeval.experiment import Execution, Experiment


class Recorder:
    def __init__(self, slots, is_local=True):
        self.slots, self.is_local, self.jobs = slots, is_local, []

    def submit(self, slot, job, seconds):
        self.jobs.append((job.label, job.threads))


def first_jobs(pool, models="forest,tree", **options):
    setup = resolve(Experiment(data="white", models=models, balance="none", **options), Supplied())
    Schedule(Work(setup), setup.trials, pool, 60).fill()
    return pool.jobs


@pytest.mark.parametrize(("slots", "threads"), [(2, 1), (5, 1), (10, 2), (16, 3)])
def test_five_folds_of_a_forest_share_the_cores_and_never_exceed_them(slots, threads):
    started = first_jobs(Recorder(slots))
    assert started[: min(5, slots)] == [("forest", threads)] * min(5, slots)
    assert sum(threads for _, threads in started) == slots


def test_other_jobs_wait_for_a_lone_long_fit():
    assert first_jobs(Recorder(2), holdout=0.2) == [("forest", 2)]


def test_other_models_and_a_clusters_jobs_have_one_thread():
    assert set(first_jobs(Recorder(16), "xgboost")) == {("xgboost", 1)}
    assert {threads for _, threads in first_jobs(Recorder(16, is_local=False))} == {1}


@pytest.mark.parametrize("settings", [{}, {"forest.max_samples": 0.5, "forest.max_depth": 6}])
def test_threads_change_no_answer(monkeypatch, settings):
    monkeypatch.setattr(jobs, "_LEAST_SPREAD_SECONDS", 0)
    experiment = Experiment(models="forest,tree", balance="none", holdout=0.2, set=settings)
    setup, submit, seen = resolve(experiment, Supplied()), LocalPool.submit, set()

    def noted(pool, slot, job, seconds):
        seen.add(job.threads)
        submit(pool, slot, job, seconds)

    def digests(workers):
        with Evaluator(Execution(), Listener()) as evaluator:
            evaluator.workers = workers
            return {r.trial.id: r.trial.digest for r in evaluator.run(setup, setup.trials)}

    monkeypatch.setattr(LocalPool, "submit", noted)
    assert digests(1) == digests(6)
    assert max(seen) > 1


def test_the_callers_blas_has_one_thread_during_the_work_and_its_own_after():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        with Evaluator(Execution(), Listener()):
            assert threads() == {1}
        assert threads() == {2}
