"""`check`: refit a baseline's experiment with today's code, and compare."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wineeval.analysis.changes import obstacle
from wineeval.analysis.drift import Reseed
from wineeval.analysis.gate import compare_records, with_speeds
from wineeval.analysis.leaderboard import with_metrics
from wineeval.analysis.old_code import compare_with_old_code
from wineeval.analysis.slowdown import stored_slowdowns
from wineeval.analysis.verdicts import Comparison
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.reseeding import Reseeder
from wineeval.engine.reuse import recognised
from wineeval.engine.setup import Setup, resolve
from wineeval.engine.summary import summarise
from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.protocol.trial_id import TrialId
from wineeval.store.files import replacing
from wineeval.store.history import add_entry, open_history
from wineeval.store.record import CURVES, PREDICTIONS, RECORD, Record
from wineeval.workflows.against import checked_out, find_commit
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
    record: PathLike | None = None,
    y: ByRow = None,
    cv: Any = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> Verdict:
    """Refit the baseline's experiment with today's code and data, and compare.

    A loss that the two runs leave in doubt is refitted under more seeds. `against` is a git commit
    whose code is run on today's data too, for its scores and its time. `update` makes the new run
    the baseline, also where the two cannot be compared. `record` is a folder to add the run to, for
    `history`. Outside models must be named again, with `models` or `config`, or registered.
    """
    request = Request.of(locals(), base)
    with request.evaluator() as evaluator:
        return check_table(request, load_run(base), evaluator, against, update, record)


def check_table(
    request: Request,
    baseline: Record,
    evaluator: Evaluator,
    against: str | None = None,
    update: bool = False,
    history: PathLike | None = None,
) -> Verdict:
    """All of `check` for one table."""
    limits, supplied = request.gate, request.supplied
    before = with_metrics(baseline, sort=limits.metric, scorers=supplied.scorers)
    commit = find_commit(against) if against else None
    if commit and (supplied.frames or supplied.models or supplied.scorers or supplied.cv):
        raise InputError(
            "--against runs old code in another process, so it needs files and module:factory names"
        )
    setup = _setup(request, baseline, before.sort)
    before = recognised(before, setup.data)
    if not update and (why := obstacle(before, summarise(setup), setup.experiment)):
        raise InputError(f"the baseline cannot be matched: {why}; --update starts from this table")
    revision = open_history(history) if history else None
    new = record_run(evaluator, setup, baseline)
    if history and revision:
        add_entry(history, new, revision, baseline.data.name)
    after = replace(new, sort=before.sort) if before.sort in new.metrics else new
    reseed = None if update else Reseeder(evaluator, setup)
    if commit:
        found = _against(commit, request, setup, before, after, reseed)
    else:
        found = compare_records(before, after, limits, reseed)
        slowdowns = stored_slowdowns(before, after, limits.max_slowdown)
        found = with_speeds(found, after, slowdowns, limits.gate == "speed")
    if update:
        _accept(new, baseline)
        lost = compare_records(before, after)
        found = replace(found, titles=found.titles | lost.titles, accepted=lost.judgements)
    return Verdict(found, Run.of(new, supplied))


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


def _against(
    commit: str,
    request: Request,
    setup: Setup,
    before: Record,
    after: Record,
    reseed: Reseed | None,
) -> Comparison:
    """A model that the baseline lacks is new, so the commit is not asked for it."""
    limits, known = request.gate, {trial.id.model for trial in before.trials if trial.ok}
    firsts: dict[str, TrialId] = {}
    for trial in after.trials:
        if trial.ok and trial.id.model in known:
            own = [s for s in setup.derivation(trial.id).sources if s.model == trial.id.model]
            firsts |= {source.model: source for source in own if source.model not in firsts}
    with checked_out(commit) as old:
        slowdowns, notes = old.timed(
            setup.experiment, [*firsts.values()], limits.max_slowdown, request.listener
        )
        earlier = old.run(_only(setup, known), request.execution, request.listener)
    earlier = replace(earlier, sort=before.sort if before.sort in earlier.metrics else earlier.sort)
    found = compare_with_old_code(before, earlier, after, old.name, limits, reseed)
    return with_speeds(replace(found, notes=found.notes + notes), after, slowdowns, True)


def _only(setup: Setup, labels: set[str]) -> Experiment:
    experiment = setup.experiment
    models = tuple(n for n in experiment.models if n.label in labels or n.label not in setup.specs)
    gone = {key for name in experiment.models if name not in models for key in name.keys}
    gone -= {key for label in labels & setup.specs.keys() for key in setup.specs[label].name.keys}
    settings, spaces = (
        {k: v for k, v in each.items() if k not in gone}
        for each in (experiment.set, experiment.space)
    )
    return replace(experiment, models=models or experiment.models, set=settings, space=spaces)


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
