"""`compare`: the verdict on two stored runs."""

from dataclasses import dataclass

import pandas as pd

from wineeval.analysis.gate import compare_records, require_comparable, with_speeds
from wineeval.analysis.leaderboard import with_metrics
from wineeval.analysis.slowdown import stored_slowdowns
from wineeval.analysis.speeds import compare_timings
from wineeval.analysis.verdicts import Comparison
from wineeval.errors import InputError, naming
from wineeval.report.report import Report
from wineeval.report.verdicts import as_junit, verdict_report
from wineeval.store.timings import read_timings
from wineeval.workflows.keywords import (
    with_options,
)
from wineeval.workflows.report import timings_path
from wineeval.workflows.request import Request
from wineeval.workflows.stored_run import Run, RunLike, load_run, load_suite


@dataclass(frozen=True, repr=False)
class Verdict:
    """`runs` are those that `check` made: one, or one for each table of a suite."""

    comparison: Comparison
    runs: tuple[Run, ...] = ()

    @property
    def run(self) -> Run | None:
        """The run that `check` made of a lone table."""
        return self.runs[0] if len(self.runs) == 1 else None

    @property
    def regressed(self) -> bool:
        return self.comparison.regressed

    def table(self) -> pd.DataFrame:
        """One row for each trial, with its verdict and whether that fails the gate."""
        return self.comparison.frame()

    def report(self, show_all: bool = False) -> Report:
        return verdict_report(self.comparison, show_all)

    def render(self, format: str = "markdown") -> str:
        """In any report format, or as "junit"."""
        return as_junit(self.comparison) if format == "junit" else self.report().render(format)

    def __repr__(self) -> str:
        return repr(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


@with_options
def compare(
    base: RunLike,
    new: RunLike,
    *,
    metric: str | None = None,
    max_drop: float | None = None,
    gate: str | None = None,
    max_slowdown: float | None = None,
) -> Verdict:
    """The verdict on two stored runs, two suites, or two results of `throughput`.

    Raises InputError, naming what differs, if their target, features or protocol do, or their
    tables share under half of their rows.
    """
    request = Request.of(locals(), base)
    limits = request.gate
    paths = [path for path in map(timings_path, (base, new)) if path]
    if len(paths) == 1:
        raise InputError(f"not comparable: only {paths[0]} holds throughput timings")
    if paths:
        return Verdict(
            compare_timings(read_timings(paths[0]), read_timings(paths[1]), limits.max_slowdown)
        )
    olds, news = load_suite(base), load_suite(new)
    if olds.keys() != news.keys():
        raise InputError(f"not comparable: only one has the table {min(olds.keys() ^ news.keys())}")
    if not olds:
        return Verdict(_compared(load_run(base), load_run(new), request, 1))
    tables = {}
    for name, old in olds.items():
        with naming(name):
            tables[name] = _compared(old, news[name], request, len(olds))
    return Verdict(Comparison.joined(tables))


def _compared(old: Run, now: Run, request: Request, among: int) -> Comparison:
    limits, scorers = request.gate, request.supplied.scorers
    require_comparable(old, now)
    before = with_metrics(old, sort=limits.metric, scorers=scorers)
    after = with_metrics(now, sort=before.sort, scorers=scorers)
    slowdowns = stored_slowdowns(before, after, limits.max_slowdown)
    found = compare_records(before, after, limits, among=among)
    return with_speeds(found, after, slowdowns, limits.gate == "speed")
