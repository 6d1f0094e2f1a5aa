"""No output may take the place of an input."""

from collections.abc import Iterable
from pathlib import Path

from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.store.record import CURVES, PREDICTIONS, Record
from wineeval.workflows.config import PathLike


def files_of(record: Record) -> list[PathLike | None]:
    """Its own files, and the tables that it was made from."""
    beside = [
        record.file.with_name(name) for name in (PREDICTIONS, CURVES) if record.has_predictions
    ]
    return [record.file, *beside, *tables_of(record.experiment)]


def tables_of(experiment: Experiment) -> list[PathLike | None]:
    return [experiment.data, experiment.test]


def require_apart(
    flag: str, outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]
) -> None:
    written, read = (
        [path for each in paths if each and (path := Path(each).expanduser()).exists()]
        for paths in (outputs, inputs)
    )
    for output in written:
        if any(map(output.samefile, read)):
            raise InputError(f"{flag} would replace {output}, which this command reads")
