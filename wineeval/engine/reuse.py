"""What a run that is resumed or extended takes over from the stored one."""

from dataclasses import replace

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Schema
from wineeval.data.sketch import sketch
from wineeval.engine.setup import Setup, Supplied
from wineeval.engine.specs import read_specs
from wineeval.engine.summary import summarise
from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import Record
from wineeval.store.trial import Trial


def require_same_data(record: Record, setup: Setup, same_folds: bool = True) -> None:
    now = summarise(setup)
    now = now if same_folds else replace(now, folds_digest=record.data.folds_digest)
    if difference := record.data.difference(now):
        raise InputError(f"the stored run cannot be matched: {difference}")


def recognised(record: Record, data: Dataset) -> Record:
    """A record without a sketch gets this table's, if only the columns' order differs."""
    names = record.data.features
    if record.data.sketch or names == data.schema.names or {*names} != {*data.schema.names}:
        return record
    order = [data.schema.names.index(name) for name in names]
    as_then = replace(
        data, x=data.x[:, order], schema=Schema([data.schema.columns[i] for i in order])
    )
    if as_then.fingerprint() != record.data.fingerprint:
        return record
    return replace(record, data=replace(record.data, sketch=sketch(data)))


def reusable(
    earlier: Record, experiment: Experiment, supplied: Supplied, retry: bool
) -> dict[TrialId, Trial]:
    specs, reused = read_specs(experiment, supplied.models), {}
    for trial in earlier.trials:
        spec = specs.get(trial.id.model)
        if spec and spec.blends:  # it may have new models to choose from
            continue
        if spec is None or spec.recipe(experiment) != trial.recipe:
            raise InputError(
                f"the stored run has {trial.id.model} with other settings; add the new ones under "
                f"a label of their own, as in --models new={trial.recipe['model']}"
            )
        asked_again = spec.name.model in supplied.named
        if trial.ok or not (asked_again or (retry and trial.broke)):
            reused[trial.id] = trial
    return reused
