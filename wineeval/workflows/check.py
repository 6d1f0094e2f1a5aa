"""`check`: refit a baseline's experiment with today's code, and compare."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wineeval.analysis.changes import obstacle
from wineeval.analysis.leaderboard import with_metrics
from wineeval.analysis.verdicts import Comparison
from wineeval.engine.reseeding import Reseeder
from wineeval.engine.reuse import recognised
from wineeval.engine.setup import Setup, resolve
from wineeval.engine.summary import summarise
from wineeval.errors import InputError, naming
from wineeval.store.files import replacing
from wineeval.store.folders import new_folder, require_free
from wineeval.store.history import add_entry, open_history
from wineeval.store.record import CURVES, PREDICTIONS, RECORD, Record
from wineeval.store.suites import read_suite, require_no_suite, suite_folder, write_suite
from wineeval.workflows.against import find_commit
from wineeval.workflows.compare import Verdict
from wineeval.workflows.config import PathLike
from wineeval.workflows.judge import Judge
from wineeval.workflows.keywords import (
    ByRow,
    Data,
    Models,
    with_options,
)
from wineeval.workflows.outputs import files_of, require_apart, tables_of
from wineeval.workflows.request import Request
from wineeval.workflows.run import record_run
from wineeval.workflows.stored_run import Run, RunLike, load_run, load_suite


@with_options
def check(
    base: RunLike,
    against: str | None = None,
    update: bool = False,
    *,
    data: Data = None,
    test: Data = None,
    models: Models = None,
    set: Mapping[str, Any] | None = None,
    model_seed: int | None = None,
    jobs: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
    overwrite: bool | None = None,
    metric: str | None = None,
    max_drop: float | None = None,
    gate: str | None = None,
    max_slowdown: float | None = None,
    record: PathLike | None = None,
    y: ByRow = None,
    cv: Any = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> Verdict:
    """Refit the baseline's experiment with today's code and data, and compare.

    `base` is a stored run or suite. A loss that the two runs leave in doubt is refitted under more
    seeds. `against` is a git commit whose code is run on today's data too, for its scores and its
    time. `update` makes the new run the baseline, also where the two cannot be compared. `record`
    is a folder to add the run to, for `history`. Outside models must be named again, with `models`
    or `config`, or registered.
    """
    request = Request.of(locals(), base)
    suite, supplied = load_suite(base), request.supplied
    baselines = suite or {"": load_run(base)}
    commit = find_commit(against) if against else None
    if commit and (supplied.frames or supplied.models or supplied.scorers or supplied.cv):
        raise InputError(
            "--against runs old code in another process, so it needs files and module:factory names"
        )
    folders = _folders(base, request) if suite else {}
    revision = open_history(record) if record else None
    found, runs = {}, {}
    with request.evaluator() as evaluator:
        for name, baseline in baselines.items():
            with naming(name):
                setup, before = _matched(request, baseline, update)
                runs[name] = new = record_run(evaluator, setup, baseline, folders.get(name))
                if record and revision:
                    add_entry(record, new, revision, baseline.data.name)
                after = replace(new, sort=before.sort) if before.sort in new.metrics else new
                reseed = None if update else Reseeder(evaluator, setup)
                judged = Judge(request, setup, before, after, reseed, len(baselines))
                found[name] = judged.against(commit) if commit else judged.by_baseline()
                if update:
                    _require_whole(new)
                    found[name] = judged.with_losses(found[name])
    for name in baselines if update else ():
        _accept(runs[name], baselines[name])
    made = tuple(Run.of(run, supplied) for run in runs.values())
    return Verdict(Comparison.joined(found) if suite else found[""], made)


@with_options
def assert_no_regression(
    base: RunLike,
    against: str | None = None,
    *,
    data: Data = None,
    test: Data = None,
    models: Models = None,
    set: Mapping[str, Any] | None = None,
    model_seed: int | None = None,
    jobs: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
    overwrite: bool | None = None,
    metric: str | None = None,
    max_drop: float | None = None,
    gate: str | None = None,
    max_slowdown: float | None = None,
    record: PathLike | None = None,
    y: ByRow = None,
    cv: Any = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> None:
    """`check` for a test suite: raises AssertionError, with the table, on a regression."""
    verdict = check(**locals())
    __tracebackhide__ = True
    if verdict.regressed:
        raise AssertionError(repr(verdict))


def _folders(base: RunLike, request: Request) -> dict[str, Path]:
    """Where a suite's new runs go. They are a suite too."""
    if moved := request.experiment.given & {"data", "test"}:
        raise InputError(f"--{min(moved)} names one table, but {base} is a suite")
    old, execution = suite_folder(base), request.execution
    assert old is not None
    suite = read_suite(old)
    require_apart("--out", [execution.out], [old])
    home = Path(execution.out) if execution.out else new_folder(suite.title)
    require_no_suite(home, execution.overwrite)
    for folder in (folders := suite.folders(home)).values():
        require_free(folder, execution.overwrite)
    write_suite(suite, home)
    return folders


def _matched(request: Request, baseline: Record, update: bool) -> tuple[Setup, Record]:
    """Today's setup, and the baseline with the metric to judge by."""
    before = with_metrics(baseline, sort=request.gate.metric, scorers=request.supplied.scorers)
    setup = _setup(request, baseline, before.sort)
    before = recognised(before, setup.data)
    if not update and (why := obstacle(before, summarise(setup), setup.experiment)):
        raise InputError(f"the baseline cannot be matched: {why}; --update starts from this table")
    return setup, before


def _setup(request: Request, baseline: Record, metric: str) -> Setup:
    experiment = replace(request.replacing(baseline), race=False, time_limit=None)
    if metric != baseline.sort or experiment.sort not in (None, metric):
        experiment = replace(experiment, metrics=(*experiment.metrics, metric))
    if out := request.execution.out:
        written = [Path(out, name) for name in (RECORD, PREDICTIONS)]
        require_apart("--out", written, [*files_of(baseline), *tables_of(experiment)])
    setup, was = resolve(experiment, request.supplied), baseline.data.target
    now = setup.data.target
    # New rows can make the other class the rarer, which must not change the question.
    if (
        was.positive is not None
        and was != now == replace(was, positive=now.positive)
        and not experiment.positive
    ):
        return resolve(
            replace(experiment, positive=str(was.classes[was.positive])), request.supplied
        )
    return setup


def _require_whole(new: Record) -> None:
    if broken := [trial for trial in new.trials if trial.broke]:
        raise InputError(
            f"the baseline is kept, because {broken[0].name} did not finish: {broken[0].note}"
        )


def _accept(new: Record, old: Record) -> None:
    beside = [name for name in (PREDICTIONS, CURVES) if old.has_predictions]
    pairs = [(new.file.with_name(name), old.file.with_name(name)) for name in beside]
    for source, destination in [*pairs, (new.file, old.file)]:
        if source.exists():
            with replacing(destination) as draft:
                shutil.copyfile(source, draft)
