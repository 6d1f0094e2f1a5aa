"""A stored run, as users hold it."""

from dataclasses import dataclass, field, fields
from pathlib import Path

import pandas as pd

from wineeval.engine.setup import Supplied
from wineeval.errors import InputError
from wineeval.experiment import View
from wineeval.store.record import Record
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import (
    Names,
    Scoring,
    Scorings,
    taken_by,
    with_options,
)
lazy from wineeval.analysis.findings import answer, findings
lazy from wineeval.analysis.leaderboard import Board, with_metrics
lazy from wineeval.analysis.recommendation import Recommendation
lazy from wineeval.report.runs import run_report
lazy from wineeval.store.folders import open_run
lazy from wineeval.store.suites import read_suite, suite_folder
lazy from wineeval.workflows.report import render
lazy from wineeval.workflows.request import Request


@dataclass(frozen=True, repr=False)
class Run(Record):
    """A stored run. Everything here is derived from its files, without refitting.

    One that `evaluate` returned also keeps the DataFrames and models that it was given, so that
    `fit`, `explain` and `check` need not be given them again.
    """

    supplied: Supplied = field(default_factory=Supplied)

    @classmethod
    def of(cls, record: Record, supplied: Supplied) -> Run:
        return cls(*(getattr(record, each.name) for each in fields(Record)), supplied)  # type: ignore[call-arg]

    @property
    def path(self) -> Path:
        """Its folder, or its file where it is a baseline kept alone."""
        return self.file.parent if self.has_predictions else self.file

    @with_options
    def leaderboard(
        self, sort: Scoring | None = None, metrics: Scorings | None = None
    ) -> pd.DataFrame:
        """One row for each trial, best first, with the columns of `--format csv`."""
        request = Request.of(locals(), self)
        asked, scorers = request.asked, request.supplied.scorers
        return Board(with_metrics(self, asked.metrics, asked.sort, scorers)).frame()

    @with_options
    def recommendation(self, sort: Scoring | None = None) -> Recommendation:
        """The trial to use, which `fit` saves, and the score to expect of it on new rows.

        Raises InputError if no trial has a score.
        """
        request = Request.of(locals(), self)
        board = Board(with_metrics(self, (), request.asked.sort, request.supplied.scorers))
        if board.recommendation is None:
            raise InputError(f"there is nothing to recommend. {answer(board)[0]}")
        return board.recommendation

    def findings(self) -> list[str]:
        """What the leaderboard says, in plain words."""
        return findings(Board(self))

    def predictions(self) -> pd.DataFrame:
        """Every out-of-fold prediction: the run's predictions.parquet."""
        return pd.read_parquet(self.predictions_file())

    @with_options
    def report(
        self,
        format: str = "markdown",
        *,
        plots: PathLike | None = None,
        metrics: Scorings | None = None,
        sort: Scoring | None = None,
        top: int | None = None,
        all: bool | None = None,
        columns: Names | None = None,
    ) -> str:
        """See `wineeval.render`."""
        return render(self, **taken_by(render, locals()))

    def __repr__(self) -> str:
        return repr(run_report(Board(self), View(), "table"))

    def _repr_html_(self) -> str:
        return run_report(Board(self), View(), "table")._repr_html_()


type RunLike = Run | PathLike


def load_suite(reference: RunLike) -> dict[str, Run]:
    """A stored suite's runs, by their tables' names. Anything else has none."""
    if not (home := suite_folder(reference)):
        return {}
    return {name: load_run(folder) for name, folder in read_suite(home).folders(home).items()}


def load_run(run: RunLike) -> Run:
    """From a run's folder, its run.json, or "latest". Raises InputError if it is damaged."""
    return run if isinstance(run, Run) else Run.of(open_run(run), Supplied())
