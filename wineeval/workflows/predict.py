"""A fitted model, applied to new rows by column name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import pandas as pd

from wineeval.data.new_rows import read_new_rows
from wineeval.data.tables import source_of
from wineeval.errors import InputError, one_line
from wineeval.experiment import Reading
from wineeval.options import names
from wineeval.protocol.derived import RULES, Rule
from wineeval.protocol.outcome import Output
from wineeval.store.saved.model import Saved, read_model, write_model
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import Names, ReadingOptions
from wineeval.workflows.request import Data, Request

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True, repr=False)
class FittedModel:
    """A trial's model with its preparation."""

    saved: Saved

    @property
    def features(self) -> list[str]:
        return self.saved.schema.names

    def predict(
        self, data: Data, keep: Names = (), **reading: Unpack[ReadingOptions]
    ) -> pd.DataFrame:
        """The `keep` columns, `prediction`, and `p_<label>` for each class if it has probabilities.

        Columns are matched by name, and others are ignored. There is one row for each of
        `data`'s, empty where that is empty, and a DataFrame's index is kept. Raises InputError if a
        feature is missing, or cannot be what it was in training.
        """
        saved, request = self.saved, Request.of(reading, Reading.names())
        source = data if isinstance(data, pd.DataFrame) else source_of(str(data), None)
        rows = read_new_rows(source, request.asked, saved.schema.columns, keep=names(keep))
        for note in rows.notes:
            request.listener.say(note)
        frame = rows.frame
        schema = saved.schema.covering(frame)
        coded = schema.code(frame)
        try:
            starts = range(0, len(coded), _ROWS_AT_ONCE)
            parts = [saved.predictor.predict(coded[i : i + _ROWS_AT_ONCE], schema) for i in starts]
        except Exception as error:
            raise InputError(
                f"the model could not predict these rows: {one_line(error)}"
            ) from error
        output = RULES.get(saved.balance, Rule)(saved.counts).apply([Output.joined(parts)])
        answers = {"prediction": saved.target.labels(output.prediction)}
        if output.are_probabilities and output.scores is not None:
            answers |= zip(
                (f"p_{label}" for label in saved.target.classes), output.scores.T, strict=True
            )
        table = rows.beside(pd.DataFrame(answers))
        return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table

    def save(self, path: PathLike) -> list[str]:
        """Write it without pickle. Returns the types that `load_model` must be told to trust."""
        return write_model(self.saved, Path(path))

    def __repr__(self) -> str:
        return f"<FittedModel {self.saved.about['trial']} of {self.saved.about['data']}>"


def load_model(path: PathLike, trust: Names = ()) -> FittedModel:
    """Open a saved model. One that holds outside types loads only once `trust` names them."""
    return FittedModel(read_model(Path(path), names(trust)))
