"""`history`: the scores and times that `check --record` has kept, by commit."""

from wineeval.analysis.timeline import Timeline
from wineeval.report.history import history_report
from wineeval.report.report import Report
from wineeval.store.history import read_history
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import with_options
from wineeval.workflows.request import Request


@with_options
def history(folder: PathLike, *, all: bool | None = None) -> Report:
    """Each trial's scores and times by commit, and the commits at which they changed.

    `folder` is where `check(record=...)` has put its runs. The report's `tables` are "history",
    with a row for each run and trial, and "steps". Raises InputError if a run is damaged.
    """
    show_all = Request.of(locals()).view.all
    return history_report(Timeline.all_of(read_history(folder)), show_all)
