"""`check`: refit a baseline's experiment with today's code, and compare."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from wineeval.analysis.gate import compare_records
from wineeval.analysis.leaderboard import with_metrics
from wineeval.analysis.slowdown import stored_slowdowns
from wineeval.engine.reseeding import reseeded_scores
from wineeval.engine.reuse import require_same_data
from wineeval.engine.setup import resolve
from wineeval.errors import InputError
from wineeval.protocol.trial_id import TrialId
from wineeval.store.files import replacing
from wineeval.store.record import CURVES, PREDICTIONS, RECORD, Record
from wineeval.workflows.against import find_commit, time_against
from wineeval.workflows.compare import Verdict
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import (
    ByRow,
    Data,
    Models,
    with_options,
)
from wineeval.workflows.outputs import files_of, require_apart, tables_of
from wineeval.workflows.request import Request
from wineeval.workflows.run import record_run
from wineeval.workflows.stored_run import Run, RunLike, load_run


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
    y: ByRow = None,
    cv: Any = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> Verdict:
    """Refit the baseline's experiment with today's code, and compare.

    A loss that the two runs leave in doubt is refitted under more seeds. `against` is a git commit
    to time today's code against. `update` makes the new run the baseline, also where the two cannot
    be compared. Outside models must be named again, with `models` or `config`, or registered.
    """
    request = Request.of(locals(), base)
    limits, supplied, old = request.gate, request.supplied, load_run(base)
    before = with_metrics(old, sort=limits.metric, scorers=supplied.scorers)
    commit = find_commit(against) if against else None
    if commit and (supplied.frames or supplied.models):
        raise InputError(
            "--against runs old code in another process, so it needs files and module:factory names"
        )
    experiment = request.replacing(old)
    if before.sort != old.sort or experiment.sort not in (None, before.sort):
        experiment = replace(experiment, metrics=(*experiment.metrics, before.sort))
    if out := request.execution.out:
        written = [Path(out, name) for name in (RECORD, PREDICTIONS)]
        require_apart("--out", written, [*files_of(old), *tables_of(experiment)])
    setup = resolve(experiment, supplied)
    if not update:
        require_same_data(old, setup)
    with request.evaluator() as evaluator:
        new = record_run(evaluator, setup)
        after = with_metrics(new, sort=None if update else before.sort)
        if update:
            _accept(new, old)
            if before.data.difference(after.data):
                before = replace(after, trials=[])
        slowdowns, notes = stored_slowdowns(before, after, limits.max_slowdown), list[str]()
        if commit:
            firsts: dict[str, TrialId] = {}
            for trial in (trial.id for trial in after.trials if trial.ok):
                firsts.setdefault(trial.model, setup.derivation(trial).sources[0])
            slowdowns, notes = time_against(
                commit, experiment, [*firsts.values()], limits.max_slowdown, request.listener
            )
        reseed = None if update else partial(reseeded_scores, evaluator, setup, metric=before.sort)
        gate_speed = bool(commit) or limits.gate == "speed"
        found = compare_records(before, after, limits.max_drop, slowdowns, gate_speed, reseed)
    return Verdict(replace(found, notes=found.notes + notes), Run.of(new, supplied))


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


def _accept(new: Record, old: Record) -> None:
    if broken := [trial for trial in new.trials if trial.broke]:
        raise InputError(
            f"the baseline is kept, because {broken[0].name} did not finish: {broken[0].note}"
        )
    beside = [name for name in (PREDICTIONS, CURVES) if old.has_predictions]
    pairs = [(new.file.with_name(name), old.file.with_name(name)) for name in beside]
    for source, destination in [*pairs, (new.file, old.file)]:
        if source.exists():
            with replacing(destination) as draft:
                shutil.copyfile(source, draft)
