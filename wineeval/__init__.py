"""Honest, fast model comparison on tables. docs/python.md describes these names."""

# Lazy, so that `--help` does not wait for pandas.
lazy from wineeval.api.gate import Verdict, assert_no_regression, check, compare
lazy from wineeval.api.predicting import FittedModel, load_model
lazy from wineeval.api.runs import Run, evaluate, load_run, render
lazy from wineeval.api.study import run_study
lazy from wineeval.api.tables import audit, explore, throughput
lazy from wineeval.api.winners import explain, fit
lazy from wineeval.errors import InputError
lazy from wineeval.models.ann.estimators import AnnClassifier, AnnRegressor
lazy from wineeval.models.outside import register
lazy from wineeval.protocol.metrics import register_metric
lazy from wineeval.report.report import Report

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
    "load_model",
    "load_run",
    "register",
    "register_metric",
    "render",
    "run_study",
    "throughput",
]
