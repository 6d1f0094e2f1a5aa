"""Honest, fast model comparison on tables. docs/python.md describes these names."""

from wineeval.release import __version__ as __version__

# isort: split
# Lazy, so that `--help` does not wait for pandas.
lazy from wineeval.errors import InputError
lazy from wineeval.models.ann.estimators import AnnClassifier, AnnRegressor
lazy from wineeval.models.outside import register
lazy from wineeval.protocol.metrics import register_metric
lazy from wineeval.report.report import Report
lazy from wineeval.workflows.audit import audit
lazy from wineeval.workflows.check import assert_no_regression, check
lazy from wineeval.workflows.compare import Verdict, compare
lazy from wineeval.workflows.explain import explain
lazy from wineeval.workflows.explore import explore
lazy from wineeval.workflows.fit import fit
lazy from wineeval.workflows.history import history
lazy from wineeval.workflows.predict import FittedModel, load_model
lazy from wineeval.workflows.report import render
lazy from wineeval.workflows.run import evaluate
lazy from wineeval.workflows.stored_run import Run, load_run
lazy from wineeval.workflows.study import run_study
lazy from wineeval.workflows.suite import run_suite
lazy from wineeval.workflows.throughput import throughput

__all__ = [
    "AnnClassifier",
    "AnnRegressor",
    "FittedModel",
    "InputError",
    "Report",
    "Run",
    "Verdict",
    "assert_no_regression",
    "audit",
    "check",
    "compare",
    "evaluate",
    "explain",
    "explore",
    "fit",
    "history",
    "load_model",
    "load_run",
    "register",
    "register_metric",
    "render",
    "run_study",
    "run_suite",
    "throughput",
]
