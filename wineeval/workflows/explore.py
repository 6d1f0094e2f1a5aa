"""`explore`: what is in a table."""

from typing import Unpack

from wineeval.analysis.explore import explore_table
from wineeval.experiment import Question
from wineeval.report.exploration import exploration_report
from wineeval.report.report import Report
from wineeval.workflows.keywords import QuestionOptions
from wineeval.workflows.request import Data, Request


def explore(data: Data | None = None, **options: Unpack[QuestionOptions]) -> Report:
    """Summary statistics, gaps, copies, classes, outliers and correlations."""
    request = Request.of({"data": data, **options}, Question.names())
    return exploration_report(explore_table(request.experiment, request.supplied.frames))
