"""`run`: fit and score every trial, and store each as it ends."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Unpack

from wineeval.engine.evaluator import Evaluator
from wineeval.engine.reuse import require_same_data, reusable
from wineeval.engine.scorer import Scorer
from wineeval.engine.setup import Setup, resolve
from wineeval.engine.summary import summarise
from wineeval.errors import InputError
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
from wineeval.store.trial import Trial
from wineeval.store.writer import RunWriter
from wineeval.wording import counted
from wineeval.workflows.keywords import RunOptions
from wineeval.workflows.outputs import require_apart, tables_of
from wineeval.workflows.request import RUN_OPTIONS, Data, Request
from wineeval.workflows.stored_run import Run


def evaluate(data: Data | None = None, **options: Unpack[RunOptions]) -> Run:
    """Fit and score every model under every balancing, and store the run.

    `data` is "red" (the default), "white", "both", a path or a DataFrame. The keywords are the
    flags of `run`. `models` also takes estimators, in a list or as {label: estimator}. Notes and
    progress go to standard error unless `quiet`. Raises InputError for bad input; a model that
    fails gets a row that says so.
    """
    earlier = options.get("extend") or options.get("resume")
    return run_request(Request.of({"data": data, **options}, RUN_OPTIONS, earlier, is_run=True))


def run_request(request: Request) -> Run:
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
    _require_some_fit(
        setup,
        {t: setup.obstacle(t) for t in setup.trials if t not in reused} | dict.fromkeys(reused),
    )
    with request.evaluator() as evaluator:
        record = record_run(evaluator, setup, folder, earlier, [*reused.values()])
    _require_some_fit(setup, {trial.id: (trial.status, trial.note) for trial in record.trials})
    return Run.of(record, supplied)


def record_run(
    evaluator: Evaluator,
    setup: Setup,
    resumed: Path | None = None,
    earlier: Record | None = None,
    reused: Sequence[Trial] = (),
) -> Record:
    """Fill a run's folder: a new one, or the one that is `resumed`."""
    execution, say, start = evaluator.execution, evaluator.listener.say, _start(evaluator, setup)
    if earlier:
        start.provenance["reused_from"] = earlier.provenance
    for line in (*start.data.notes, *start.data.decisions):
        say(line)
    folder = resumed or (Path(execution.out) if execution.out else new_folder(setup.data.name))
    with locked(folder):
        if execution.out:
            require_free(folder, execution.overwrite)
        writer = RunWriter(folder, start, bool(earlier and earlier.file == folder / START))
        try:
            for trial in reused:
                assert earlier is not None
                writer.add(Scorer(setup).completed(earlier.result_of(trial)))
            done = {t.id for t in writer.trials.values() if not t.broke} | {t.id for t in reused}
            if done:
                say(f"reusing {counted(len(done), 'trial')}")
            rest = [trial for trial in setup.trials if trial not in done]
            sources = done & {each for trial in rest for each in setup.derivation(trial).sources}
            results = evaluator.run(setup, rest, known=map(writer.read, sources), log=folder / LOG)
            with closing(results):
                for result in results:
                    writer.add(result)
            return writer.finish(setup.trials)
        except (KeyboardInterrupt, InputError) as error:
            kept = counted(len(writer.trials), "finished trial")
            error.add_note(f"{kept} kept; go on with: run --resume {folder}")
            raise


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
    modules = [spec.model.summary for spec in setup.specs.values() if spec.model.outside]
    metrics = {metric.name: MetricSummary.of(metric) for metric in setup.metrics}
    made_with = provenance(evaluator.workers, modules, evaluator.card(setup))
    return Record(setup.experiment, summarise(setup), setup.sort.name, metrics, made_with)
