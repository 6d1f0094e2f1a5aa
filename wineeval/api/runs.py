"""Running an experiment, and opening a stored one."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from wineeval.analysis.findings import findings
from wineeval.analysis.leaderboard import Board, with_metrics
from wineeval.api.call import Call, Data, PathLike
from wineeval.api.keywords import Names, RunOptions
from wineeval.engine.plan import Supplied
from wineeval.engine.running import open_earlier, run_experiment
from wineeval.errors import InputError, require_known
from wineeval.experiment import Execution, Experiment, View
from wineeval.options import names
from wineeval.protocol.metrics import METRICS
from wineeval.report.board_tables import PLAIN_COLUMNS
from wineeval.report.marked_block import is_current, update_block
from wineeval.report.report import Report
from wineeval.report.runs import run_report, runs_report
from wineeval.report.speeds import throughput_report
from wineeval.store.stored import RECORD, Stored, open_run
from wineeval.store.timings import holds_timings, read_timings

RUN_OPTIONS = [*Experiment.names(), *Execution.names()]


@dataclass(frozen=True, repr=False)
class Run:
    """A stored run. Everything here is derived from its files, without refitting.

    One that `evaluate` returned also keeps the DataFrames and models that it was given, so that
    `fit`, `explain` and `check` need not be given them again.
    """

    stored: Stored
    supplied: Supplied | None = None

    @property
    def path(self) -> Path:
        """Its folder, or its file where it is a baseline kept alone."""
        return self.stored.path.parent if self.stored.has_predictions else self.stored.path

    def leaderboard(self, sort: str | None = None, metrics: Names = ()) -> pd.DataFrame:
        """One row for each trial, best first, with the columns of `--format csv`."""
        return Board(with_metrics(self.stored, names(metrics), sort)).frame()

    def findings(self) -> list[str]:
        """What the leaderboard says, in plain words."""
        return findings(Board(self.stored.record))

    def predictions(self) -> pd.DataFrame:
        """Every out-of-fold prediction: the run's predictions.parquet."""
        return pd.read_parquet(self.stored.predictions_path())

    def report(self, format: str = "markdown", **options: Any) -> str:
        """See `wineeval.render`."""
        return render(self, format=format, **options)

    def __repr__(self) -> str:
        return repr(build_report([self], "table"))

    def _repr_html_(self) -> str:
        return build_report([self], "table")._repr_html_()


RunLike = Run | PathLike


def evaluate(data: Data | None = None, **options: Unpack[RunOptions]) -> Run:
    """Fit and score every model under every balancing, and store the run.

    `data` is "red" (the default), "white", "both", a path or a DataFrame. The keywords are the
    flags of `run`. `models` also takes estimators, in a list or as {label: estimator}. Notes and
    progress go to standard error unless `quiet`. Raises InputError for bad input; a model that
    fails gets a row that says so.
    """
    call = Call.of({"data": data, **_as_paths(options)}, RUN_OPTIONS)
    call = continuing(call, options.get("extend") or options.get("resume"))
    execution = Execution.take(call.options)
    earlier = open_earlier(execution)
    if earlier and execution.resume:
        call.require_unchanged(earlier.record)
    experiment = call.adding_to(earlier.record) if earlier else call.experiment()
    stored = run_experiment(experiment, execution, call.supplied, call.listener, earlier)
    return Run(stored, call.supplied)


def continuing(call: Call, run: RunLike | None) -> Call:
    """The call, with what the run remembers in place of what the call does not give."""
    if not isinstance(run, Run) or run.supplied is None:
        return call
    old, new = run.supplied, call.supplied
    frames = {name: frame for name, frame in old.frames.items() if name not in call.options}
    supplied = Supplied(frames | new.frames, old.models | new.models, old.named | new.named)
    return replace(call, supplied=supplied)


def require_valid_view(view: dict[str, Any], options: dict[str, Any]) -> None:
    """Before a run, so that a slip in `--columns` does not wait for its end."""
    asked = Experiment.take(Call.of(options, RUN_OPTIONS).options)
    known = [*PLAIN_COLUMNS, *METRICS, *asked.metrics, *filter(None, [asked.sort])]
    require_known("column in --columns", View.take(view).columns, known)


def load_run(run: RunLike) -> Run:
    """From a run's folder, its run.json, or "latest". Raises InputError if it is damaged."""
    return run if isinstance(run, Run) else Run(open_run(run))


def render(
    *runs: RunLike,
    format: str = "markdown",
    plots: PathLike | None = None,
    **options: Any,
) -> str:
    """One run's leaderboard, or several runs side by side, as text in that format.

    `plots` is a folder to save the plots in. The other keywords are `sort`, `metrics`, `top`,
    `columns` and `all`.
    """
    built = build_report(runs, format, plots is not None, **options)
    if plots is not None:
        built.save_plots(plots)
    return built.render(format, None if plots is None else Path(plots).as_posix())


def update_file(
    path: PathLike, built: Report, block: str | None, check: bool, plots: PathLike | None
) -> bool:
    """Rewrite the file's marked block; with `check`, only say whether it is current."""
    link = None if plots is None else Path(os.path.relpath(plots, Path(path).parent)).as_posix()
    markdown = built.render("markdown", link)
    if check:
        return is_current(Path(path), markdown, block)
    update_block(Path(path), markdown, block)
    return True


def build_report(
    runs: Sequence[RunLike], format: str, plots: bool = False, **options: Any
) -> Report:
    call = Call.of(options, [*View.names(), "sort", "metrics"])
    if not runs:
        raise InputError("name a run to report on")
    if len(runs) == 1 and (path := timings_path(runs[0])):
        return throughput_report(read_timings(path))
    view, stored = View.take(call.given), [load_run(run).stored for run in runs]
    wanted = names(call.given.get("metrics", ()))
    boards = [Board(with_metrics(each, wanted, call.given.get("sort"))) for each in stored]
    if len(stored) == 1:
        return run_report(stored[0], boards[0], view, format, plots)
    return runs_report(dict(zip(_titles(stored), boards, strict=True)), view)


def timings_path(run: RunLike) -> Path | None:
    if isinstance(run, Run) or not Path(run).exists():
        return None
    return Path(run) if holds_timings(Path(run)) else None


def _titles(runs: list[Stored]) -> list[str]:
    """The data's names; where those repeat the runs' own, and failing that their places too."""
    own = [run.path.parent.name if run.path.name == RECORD else run.path.stem for run in runs]
    for titles in ([run.record.data.name for run in runs], own):
        if max(Counter(titles).values()) == 1:
            return titles
    return [f"{place}. {title}" for place, title in enumerate(own, 1)]


def _as_paths(options: Any) -> dict[str, Any]:
    return {
        name: value.path if isinstance(value, Run) else value for name, value in options.items()
    }
