"""A whole run: what can be reused, what must be fitted, and its folder."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from wineeval.engine.briefing import summarise
from wineeval.engine.card import on_device
from wineeval.engine.entries import read_entries
from wineeval.engine.listener import Listener
from wineeval.engine.plan import (
    Plan,
    Supplied,
    load_data,
    make_plan,
    obstacle,
    plan_metrics,
    trial_keys,
)
from wineeval.engine.scheduler import fit_trials, worker_count
from wineeval.engine.trials import Scored, Scorer, fitted_key
from wineeval.errors import InputError
from wineeval.experiment import Execution, Experiment
from wineeval.protocol.metrics import Metric
from wineeval.store.provenance import provenance
from wineeval.store.record import DataSummary, Key, MetricSummary, Record, Trial, read_record
from wineeval.store.stored import Stored, locate, open_run
from wineeval.store.writer import LOG, START, RunWriter, locked, new_folder, require_free
from wineeval.wording import counted


def open_earlier(execution: Execution) -> Stored | None:
    """The run that is resumed or extended. An unfinished one has its start for a record."""
    if execution.resume is None:
        return open_run(execution.extend) if execution.extend else None
    folder = locate(execution.resume, START)
    if (folder / START).exists():
        return Stored(folder / START, read_record(folder / START))
    return open_run(folder)


def run_experiment(
    experiment: Experiment,
    execution: Execution,
    supplied: Supplied,
    listener: Listener,
    earlier: Stored | None = None,
    same_data_as: Record | None = None,
) -> Stored:
    if execution.out:
        require_free(Path(execution.out), execution.overwrite)
    data, folds = load_data(experiment, supplied)
    keys, summary = trial_keys(experiment, data), summarise(data, folds, experiment)
    if other := earlier.record if earlier else same_data_as:
        require_same_data(other, summary)
    reused = _reusable(earlier, experiment, supplied, retry=bool(execution.resume))
    labels = {key[0] for key in keys if key not in reused}
    plan = make_plan(experiment, supplied, data, folds, labels)
    plan = on_device(plan, execution.device, is_local=not execution.cluster)
    scorer = Scorer(plan, plan_metrics(experiment, data))
    start = start_record(plan, summary, scorer.metrics, execution)
    if earlier:
        start.provenance["reused_from"] = earlier.record.provenance
    for line in summary.notes:
        listener.say(line)

    folder = _folder(execution, earlier, data.name)
    with locked(folder):
        if execution.out:
            require_free(folder, execution.overwrite)
        is_unfinished = earlier is not None and earlier.path == folder / START
        writer = RunWriter(folder, start, keep_finished=is_unfinished)
        try:
            done = _carry_over(earlier, reused, keys, scorer, writer) if earlier else set()
            if done:
                listener.say(f"reusing {counted(len(done), 'trial')}")
            rest = [key for key in keys if key not in done]
            trials = run_trials(scorer, rest, execution, listener, folder / LOG)
            with closing(trials):
                for scored in trials:
                    writer.add(*scored)
            return writer.finish(keys)
        except (KeyboardInterrupt, InputError) as error:
            kept = counted(len(writer.trials), "finished trial")
            error.add_note(f"{kept} kept; go on with: run --resume {folder}")
            raise


def run_trials(
    scorer: Scorer,
    keys: list[Key],
    execution: Execution,
    listener: Listener,
    log: Path | None = None,
    title: str = "",
) -> Generator[Scored]:
    """Every one of these trials, scored, as it ends."""
    plan, wanted = scorer.plan, set()
    for key in keys:
        if blocked := obstacle(plan, key):
            yield scorer.unscored(key, *blocked)
        else:
            wanted.add(key)
    fitted = list(dict.fromkeys(fitted_key(key) for key in keys if key in wanted))
    title = title or f"{counted(len(keys), 'trial')} x {counted(len(plan.folds), 'fold')}"
    with listener.working(title) as progress:
        trials = fit_trials(plan, fitted, execution, progress, log)
        with closing(trials):
            for finished in trials:
                yield from scorer.with_derived(scorer.of_folds(finished), wanted)


def start_record(
    plan: Plan, summary: DataSummary, metrics: list[Metric], execution: Execution
) -> Record:
    modules = [each.model.summary for each in plan.contenders.values() if each.model.outside]
    described = {metric.name: MetricSummary.of(metric) for metric in metrics}
    made_with = provenance(worker_count(execution), modules, plan.card)
    return Record(plan.experiment, summary, plan.sort.name, described, made_with)


def require_same_data(record: Record, now: DataSummary) -> None:
    if difference := record.data.difference(now):
        raise InputError(f"the stored run cannot be matched: {difference}")


def _reusable(
    earlier: Stored | None, experiment: Experiment, supplied: Supplied, retry: bool
) -> dict[Key, Trial]:
    if earlier is None:
        return {}
    entries = {entry.label: entry for entry in read_entries(experiment)}
    reused = {}
    for trial in earlier.record.trials:
        entry = entries.get(trial.model)
        if entry is None or entry.recipe(experiment) != trial.recipe:
            raise InputError(
                f"the stored run has {trial.model} with other settings; add the new ones under a "
                f"label of their own, as in --models new={trial.recipe['model']}"
            )
        asked_again = entry.model in supplied.named
        if trial.ok or not (asked_again or (retry and trial.broke)):
            reused[trial.key] = trial
    return reused


def _carry_over(
    earlier: Stored, reused: dict[Key, Trial], keys: list[Key], scorer: Scorer, writer: RunWriter
) -> set[Key]:
    """Write the reused trials and those that derive from them; return all that need no fit."""
    for trial in reused.values():
        predictions = earlier.predictions(trial) if trial.ok else None
        writer.add(*scorer.carried((trial, predictions, earlier.curves(trial))))
    done = {key for key, trial in writer.trials.items() if key in reused or not trial.broke}
    wanted = set(keys) - done
    for key in {fitted_key(key) for key in wanted} & done:
        for scored in scorer.with_derived(writer.read(key), wanted):
            writer.add(*scored)
            done.add(scored[0].key)
    return done


def _folder(execution: Execution, earlier: Stored | None, data_name: str) -> Path:
    if execution.resume and earlier:
        return earlier.path.parents[1 if earlier.path.match(START) else 0]
    return Path(execution.out) if execution.out else new_folder(data_name)
