"""`audit`: what the common shortcuts would claim."""

from collections.abc import Mapping, Sequence
from typing import Any

from wineeval.engine.shortcuts import audit_table
from wineeval.experiment import Kind
from wineeval.options import names
from wineeval.report.explanation import audit_report
from wineeval.report.report import Report
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import (
    ByRow,
    CostsLike,
    Data,
    Models,
    Names,
    Scoring,
    Scorings,
    with_options,
)
from wineeval.workflows.request import Request


@with_options
def audit(
    data: Data = None,
    shortcuts: Names = (),
    *,
    y: ByRow = None,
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
    sample_weight: ByRow = None,
    test: Data = None,
    copies: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    date_order: str | None = None,
    allow_shift: Names | None = None,
    models: Models = None,
    set: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    holdout: float | None = None,
    seed: int | None = None,
    model_seed: int | None = None,
    metrics: Scorings | None = None,
    sort: Scoring | None = None,
    costs: CostsLike | None = None,
    search: str | None = None,
    space: Mapping[str, Any] | None = None,
    budget: int | None = None,
    inner_folds: int | None = None,
    max_subsets: int | None = None,
    jobs: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> Report:
    """How far each common shortcut, or each of the `shortcuts` named, would inflate the scores."""
    request = Request.of(locals())
    with request.evaluator() as evaluator:
        found = audit_table(evaluator, request.experiment, request.supplied, names(shortcuts))
    return audit_report(found)
