"""Honest, fast model comparison on tables. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wineeval.api.gate import Verdict as Verdict
    from wineeval.api.gate import assert_no_regression as assert_no_regression
    from wineeval.api.gate import check as check
    from wineeval.api.gate import compare as compare
    from wineeval.api.predicting import FittedModel as FittedModel
    from wineeval.api.predicting import load_model as load_model
    from wineeval.api.runs import Run as Run
    from wineeval.api.runs import evaluate as evaluate
    from wineeval.api.runs import load_run as load_run
    from wineeval.api.runs import render as render
    from wineeval.api.study import run_study as run_study
    from wineeval.api.tables import audit as audit
    from wineeval.api.tables import explore as explore
    from wineeval.api.tables import throughput as throughput
    from wineeval.api.winners import explain as explain
    from wineeval.api.winners import fit as fit
    from wineeval.errors import InputError as InputError
    from wineeval.models.ann.estimators import AnnClassifier as AnnClassifier
    from wineeval.models.ann.estimators import AnnRegressor as AnnRegressor
    from wineeval.models.outside import register as register
    from wineeval.protocol.metrics import register_metric as register_metric
    from wineeval.report.report import Report as Report

# Imported on first use, so that `--help` does not wait for pandas.
_HOMES = {
    "api.gate": ("Verdict", "assert_no_regression", "check", "compare"),
    "api.predicting": ("FittedModel", "load_model"),
    "api.runs": ("Run", "evaluate", "load_run", "render"),
    "api.study": ("run_study",),
    "api.tables": ("audit", "explore", "throughput"),
    "api.winners": ("explain", "fit"),
    "errors": ("InputError",),
    "models.ann.estimators": ("AnnClassifier", "AnnRegressor"),
    "models.outside": ("register",),
    "protocol.metrics": ("register_metric",),
    "report.report": ("Report",),
}


def __dir__() -> list[str]:
    return sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"wineeval.{home}"), name)
    raise AttributeError(f"module 'wineeval' has no attribute {name!r}")
