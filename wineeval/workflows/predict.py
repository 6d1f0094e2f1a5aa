"""A fitted model, applied to new rows by column name."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from wineeval.data.new_rows import read_new_rows
from wineeval.data.tables import source_of
from wineeval.engine.setup import Supplied
from wineeval.errors import InputError, one_line
from wineeval.experiment import Reading
from wineeval.options import names
from wineeval.store.saved.model import Saved, read_model, write_model
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import (
    Data,
    Names,
    with_options,
)
from wineeval.workflows.request import Request
lazy from wineeval.workflows.estimators import TableClassifier, TableRegressor, estimator_of


@dataclass(frozen=True, repr=False)
class FittedModel:
    """A trial's model with its preparation. `supplied` holds the user's own models, if any."""

    saved: Saved
    supplied: Supplied = field(default_factory=Supplied)

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.saved.columns]

    @with_options
    def predict(
        self,
        data: Data,
        keep: Names = (),
        *,
        sheet: str | None = None,
        sep: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        header_line: int | None = None,
        date_order: str | None = None,
        allow_shift: Names | None = None,
        quiet: bool | None = None,
    ) -> pd.DataFrame:
        """The `keep` columns, `prediction`, and `p_<label>` for each class if it has probabilities.

        Columns are matched by name, and others are ignored. There is one row for each of
        `data`'s, empty where that is empty, and a DataFrame's index is kept. Raises InputError if a
        feature is missing, or cannot be what it was in training.
        """
        saved, request = self.saved, Request.of(locals())
        source = (
            request.supplied.frames["data"]
            if request.supplied.frames
            else source_of(str(data), None)
        )
        rows = read_new_rows(
            source, Reading.take(request.asked.chosen()), saved.columns, keep=names(keep)
        )
        for note in rows.notes:
            request.listener.say(note)
        try:
            output = saved.predict(rows)
        except Exception as error:
            raise InputError(
                f"the model could not predict these rows: {one_line(error)}"
            ) from error
        answers = {"prediction": saved.target.labels(output.prediction)}
        if output.are_probabilities and output.scores is not None:
            answers |= zip(
                (f"p_{label}" for label in saved.target.classes), output.scores.T, strict=True
            )
        table = rows.beside(pd.DataFrame(answers))
        return table.set_axis(source.index) if isinstance(source, pd.DataFrame) else table

    def as_estimator(self) -> TableClassifier | TableRegressor:
        """It as a fitted scikit-learn estimator, which takes the raw table. A clone of that fits
        the same trial again, preparation, balancing and search included."""
        return estimator_of(self)

    def save(self, path: PathLike) -> list[str]:
        """Write it without pickle. Returns the types that `load_model` must be told to trust."""
        return write_model(self.saved, Path(path))

    def __repr__(self) -> str:
        return f"<FittedModel {self.saved.about['trial']} of {self.saved.about['data']}>"


def load_model(path: PathLike, trust: Names = ()) -> FittedModel:
    """Open a saved model. One that holds outside types loads only once `trust` names them."""
    return FittedModel(read_model(Path(path), names(trust)))
