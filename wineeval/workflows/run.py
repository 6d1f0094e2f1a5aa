"""`run`: fit and score every trial, and store each as it ends."""

import math
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from wineeval.engine.evaluator import Evaluator
from wineeval.engine.race import Race
from wineeval.engine.reuse import require_same_data, reusable
from wineeval.engine.scorer import Scorer
from wineeval.engine.setup import Setup, resolve
from wineeval.engine.sparing import long_run_watch, needless_balancings
from wineeval.engine.summary import summarise
from wineeval.errors import InputError
from wineeval.experiment import Kind
from wineeval.models.origins import Origins
from wineeval.protocol.trial_id import TrialId
from wineeval.store.folders import (
    LOG,
    START,
    locked,
    new_folder,
    open_run,
    open_to_resume,
    require_free,
)
from wineeval.store.provenance import provenance
from wineeval.store.record import PREDICTIONS, MetricSummary, Record
from wineeval.store.trial import EVEN_CLASSES, Result, Trial
from wineeval.store.writer import RunWriter
from wineeval.wording import counted
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import (
    ByRow,
    CostsLike,
    Data,
    Models,
    Names,
    Scoring,
    Scorings,
    with_options,
)
from wineeval.workflows.outputs import require_apart, tables_of
from wineeval.workflows.request import Request
from wineeval.workflows.stored_run import Run, RunLike


@with_options
def evaluate(
    data: Data = None,
    y: ByRow = None,
    *,
    target: str | None = None,
    kind: Kind | None = None,
    bins: float | str | Sequence[float] | None = None,
    order: Names | None = None,
    positive: str | float | bool | None = None,
    na_label: str | None = None,
    features: Names | None = None,
    drop: Names | None = None,
    group: ByRow = None,
    time: str | None = None,
    sample_weight: ByRow = None,
    test: Data = None,
    copies: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    date_order: str | None = None,
    allow_shift: Names | None = None,
    models: Models = None,
    set: Mapping[str, Any] | None = None,
    balance: Names | None = None,
    prepare: Names | None = None,
    epochs: int | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    holdout: float | None = None,
    seed: int | None = None,
    model_seed: int | None = None,
    metrics: Scorings | None = None,
    sort: Scoring | None = None,
    costs: CostsLike | None = None,
    tune: bool | None = None,
    search: str | None = None,
    space: Mapping[str, Any] | None = None,
    budget: int | None = None,
    inner_folds: int | None = None,
    subsets: bool | None = None,
    max_subsets: int | None = None,
    race: bool | None = None,
    time_limit: float | None = None,
    jobs: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
    overwrite: bool | None = None,
    resume: RunLike | None = None,
    extend: RunLike | None = None,
    cv: Any = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> Run:
    """Fit and score every model under every balancing, and store the run.

    `data` is "red" (the default), "white", "both", a path, a pandas or Polars frame, or an array.
    Give `target` as a column's name, or `y` as its values; `group` and `sample_weight` are either.
    `models` also takes estimators, and `metrics` and `sort` scikit-learn's scorers. Raises
    InputError for bad input; a model that fails gets a row that says so.

    >>> from sklearn.datasets import load_iris
    >>> run = evaluate(*load_iris(return_X_y=True), models="tree,logistic", quiet=True)
    >>> bool(run.leaderboard()["accuracy"].max() > 0.9)
    True
    """
    return run_request(Request.of(locals(), extend or resume, is_run=True))


def run_request(request: Request, started: float | None = None) -> Run:
    """A time limit counts from `started`, on the monotonic clock, or else from now."""
    started = started or monotonic()
    plan = plan_run(request)
    blocked = {trial: plan.setup.obstacle(trial) for trial in plan.setup.trials}
    _require_some_fit(plan.setup, blocked | {trial.id: None for trial in plan.reused})
    with request.evaluator() as evaluator:
        record = carry_out(plan, evaluator, started)
    _require_some_fit(plan.setup, {trial.id: (trial.status, trial.note) for trial in record.trials})
    _require_an_answer(record)
    return Run.of(record, request.supplied)


@dataclass(frozen=True)
class Plan:
    """A run that is ready to start. `folder` is None where it gets a new one. The `spared`
    trials are stored as they are, unfitted."""

    setup: Setup
    folder: Path | None = None
    earlier: Record | None = None
    reused: Sequence[Trial] = ()
    spared: Sequence[Trial] = ()


def plan_run(request: Request) -> Plan:
    execution, supplied, folder = request.execution, request.supplied, None
    earlier = open_run(execution.extend) if execution.extend else None
    if execution.resume:
        folder, earlier = open_to_resume(execution.resume)
        request.require_unchanged(earlier)
    elif execution.out:
        require_free(Path(execution.out), execution.overwrite)
    experiment = request.adding_to(earlier) if earlier else request.experiment
    reused = reusable(earlier, experiment, supplied, bool(folder)) if earlier else {}
    setup = resolve(experiment, supplied, lambda trial: trial not in reused)
    if earlier:
        require_same_data(earlier, setup)
    if execution.out:
        require_apart("--out", [Path(execution.out, PREDICTIONS)], tables_of(experiment))
    scorer, needless = Scorer(setup), needless_balancings(setup)
    spared = [scorer.unscored(trial, "skipped", EVEN_CLASSES).trial for trial in needless]
    return Plan(setup, folder, earlier, [*reused.values()], spared)


def record_run(evaluator: Evaluator, setup: Setup, baseline: Record, folder: Path | None) -> Record:
    """A run that spares just what the baseline did. A new race would hide a loss, by dropping the
    trial that suffered it."""
    spared = [trial for trial in baseline.trials if trial.was_spared and trial.id in setup.trials]
    return carry_out(Plan(setup, folder, spared=spared), evaluator)


def carry_out(plan: Plan, evaluator: Evaluator, started: float | None = None) -> Record:
    """Fill the run's folder."""
    setup, earlier, reused = plan.setup, plan.earlier, plan.reused
    deadline = (started or monotonic()) + (setup.experiment.time_limit or math.inf)
    execution, say, start = evaluator.execution, evaluator.listener.say, _start(evaluator, setup)
    if earlier:
        start.provenance["reused_from"] = earlier.provenance
    for line in (*start.data.notes, *start.data.decisions):
        say(line)
    folder = plan.folder or (Path(execution.out) if execution.out else new_folder(setup.data.name))
    with locked(folder):
        if execution.out:
            require_free(folder, execution.overwrite)
        writer = RunWriter(folder, start, bool(earlier and earlier.file == folder / START))
        try:
            for trial in [*writer.trials.values()]:  # begun by a release with fewer default metrics
                if trial.ok and start.metrics.keys() - trial.scores.keys():
                    writer.add(Scorer(setup).completed(writer.read(trial.id)))
            for trial in reused:
                assert earlier is not None
                writer.add(Scorer(setup).completed(earlier.result_of(trial)))
            done = {t.id for t in writer.trials.values() if not t.broke} | {t.id for t in reused}
            done -= {trial for trial in done if setup.specs[trial.model].blends}
            if not any(writer.trials[trial].ok for trial in done):
                # Cut short while it stored its losers, a race must hold its heats again.
                done -= {trial for trial in done if writer.trials[trial].exit}
            if done:
                say(f"reusing {counted(len(done), 'trial')}")
            for trial in plan.spared:
                if trial.id not in done:
                    writer.add(Result(trial))
                    done.add(trial.id)
            results = _results(evaluator, setup, start, writer, done, deadline)
            with closing(results):
                for result in results:
                    writer.add(result)
            return writer.finish(setup.trials)
        except (KeyboardInterrupt, InputError) as error:
            kept = counted(len(writer.trials), "finished trial")
            error.add_note(f"{kept} kept; go on with: run --resume {folder}")
            raise


def _results(
    evaluator: Evaluator,
    setup: Setup,
    start: Record,
    writer: RunWriter,
    done: set[TrialId],
    deadline: float,
) -> Generator[Result]:
    rest, log = [trial for trial in setup.trials if trial not in done], writer.folder / LOG
    sources = done & {each for trial in rest for each in setup.derivation(trial).sources}
    known = map(writer.read, sources)
    if setup.experiment.race or setup.experiment.time_limit:
        is_decided = any(writer.trials[trial].exit for trial in done)
        race = Race(evaluator, setup, start.data, deadline, log)
        return race.run(rest, known, with_heats=not is_decided)
    watch = long_run_watch(setup, rest, evaluator.slots, evaluator.listener.say) if rest else None
    return evaluator.run(setup, rest, known=known, log=log, watch=watch)


def _require_an_answer(record: Record) -> None:
    limit, others = record.experiment.time_limit, [t for t in record.trials if not t.is_dummy]
    if limit and not any(t.ok for t in others) and any(t.status == "dropped" for t in others):
        raise InputError(f"no model finished within --time-limit {limit:g}; give it more time")


def _require_some_fit(setup: Setup, ends: dict[TrialId, tuple[str, str] | None]) -> None:
    """A run that skips every model that the user named has not answered their question."""
    named = {trial: end for trial, end in ends.items() if setup.specs[trial.model].named}
    skipped = {trial: end[1] for trial, end in named.items() if end and end[0] == "skipped"}
    if named and len(skipped) == len(named):
        (trial, reason), target = next(iter(skipped.items())), setup.data.target
        raise InputError(
            f"no model that you named can be fitted; {trial.name}: {reason} (the task is to "
            f"{target.kind} {target.name!r}, which --kind can change)"
        )


def _start(evaluator: Evaluator, setup: Setup) -> Record:
    origins = Origins.of(
        {spec.name: spec.model for spec in setup.specs.values()}, setup.data.target
    )
    metrics = {metric.name: MetricSummary.of(metric) for metric in setup.metrics}
    made_with = provenance(evaluator.workers, origins, evaluator.card(setup))
    return Record(setup.experiment, summarise(setup), setup.sort.name, metrics, made_with)
