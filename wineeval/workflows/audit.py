"""`audit`: what the common shortcuts would claim."""

from typing import Unpack

from wineeval.engine.shortcuts import audit_table
from wineeval.options import names
from wineeval.report.explanation import audit_report
from wineeval.report.report import Report
from wineeval.workflows.keywords import Names, RunOptions
from wineeval.workflows.request import RUN_OPTIONS, Data, Request


def audit(data: Data | None = None, shortcuts: Names = (), **options: Unpack[RunOptions]) -> Report:
    """How far each common shortcut, or each of the `shortcuts` named, would inflate the scores."""
    request = Request.of({"data": data, **options}, RUN_OPTIONS)
    with request.evaluator() as evaluator:
        found = audit_table(evaluator, request.experiment, request.supplied, names(shortcuts))
    return audit_report(found)
