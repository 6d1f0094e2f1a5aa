"""`report`: tables and pages from stored runs."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from wineeval.analysis.leaderboard import Board, with_metrics
from wineeval.errors import InputError
from wineeval.report.marked_block import is_current, update_block
from wineeval.report.ranking import ranking_report
from wineeval.report.report import Report
from wineeval.report.runs import run_report
from wineeval.report.speeds import throughput_report
from wineeval.store.record import RECORD
from wineeval.store.timings import holds_timings, read_timings
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import (
    Names,
    Scoring,
    Scorings,
    with_options,
)
from wineeval.workflows.request import Request
from wineeval.workflows.stored_run import Run, RunLike, load_run, load_suite


@with_options
def render(
    *runs: RunLike,
    format: str = "markdown",
    plots: PathLike | None = None,
    metrics: Scorings | None = None,
    sort: Scoring | None = None,
    top: int | None = None,
    all: bool | None = None,
    columns: Names | None = None,
) -> str:
    """One run's leaderboard, or several runs side by side, as text in that format.

    `plots` is a folder to save the plots in.
    """
    built = build_report(runs, format, plots is not None, Request.of(locals(), runs and runs[0]))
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


def build_report(runs: Sequence[RunLike], format: str, plots: bool, request: Request) -> Report:
    if not runs:
        raise InputError("name a run to report on")
    if len(runs) == 1 and (path := timings_path(runs[0])):
        return throughput_report(read_timings(path))
    suite = load_suite(runs[0]) if len(runs) == 1 else {}
    view, asked, stored = request.view, request.asked, [*map(load_run, suite.values() or runs)]
    boards = [
        Board(with_metrics(each, asked.metrics, asked.sort, request.supplied.scorers))
        for each in stored
    ]
    if len(stored) == 1 and not suite:
        return run_report(boards[0], view, format, plots)
    return ranking_report(dict(zip(suite or _titles(stored), boards, strict=True)), view, format)


def timings_path(run: RunLike) -> Path | None:
    if isinstance(run, Run) or not Path(run).exists():
        return None
    return Path(run) if holds_timings(Path(run)) else None


def _titles(runs: list[Run]) -> list[str]:
    """The data's names; where those repeat the runs' own, and failing that their places too."""
    own = [run.file.parent.name if run.file.name == RECORD else run.file.stem for run in runs]
    for titles in ([run.data.name for run in runs], own):
        if max(Counter(titles).values()) == 1:
            return titles
    return [f"{place}. {title}" for place, title in enumerate(own, 1)]
