"""`explore`: what is in a table."""

from collections.abc import Sequence

from wineeval.analysis.explore import explore_table
from wineeval.experiment import Kind
from wineeval.report.exploration import exploration_report
from wineeval.report.report import Report
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import ByRow, Data, Names, with_options
from wineeval.workflows.request import Request


@with_options
def explore(
    data: Data = None,
    y: ByRow = None,
    *,
    target: str | None = None,
    kind: Kind | None = None,
    bins: float | str | Sequence[float] | None = None,
    order: Names | None = None,
    positive: str | float | bool | None = None,
    na_label: str | None = None,
    features: Names | None = None,
    drop: Names | None = None,
    group: ByRow = None,
    time: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    date_order: str | None = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> Report:
    """Summary statistics, gaps, copies, classes, outliers and correlations."""
    request = Request.of(locals())
    return exploration_report(explore_table(request.experiment, request.supplied.frames))
