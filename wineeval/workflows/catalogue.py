"""What `list` shows."""

import pandas as pd

from wineeval.data.wine import WINE
from wineeval.models.outside import known_names
from wineeval.models.registry import MODELS
from wineeval.protocol.balance import BALANCINGS
from wineeval.protocol.metrics import METRICS
from wineeval.protocol.steps import STEPS
from wineeval.report.blocks import Block, Table
from wineeval.report.report import Report
from wineeval.workflows.study import study_titles

_TASKS = {"classify": "classes", "regress": "numbers", "ordered": "ordered classes"}
_TASKS["costed"] = "classes with --costs"
_FAMILIES = {"f0.5": "; also f1, f2 and so on", "within_0.5": "; any tolerance, as in within_2"}


def catalogue() -> Report:
    sections = {
        "model": {name: _model_summary(name) for name in known_names()},
        "balancing": {name: balancing.summary for name, balancing in BALANCINGS.items()},
        "preparation": STEPS,
        "metric": {name: _metric_summary(name) for name in METRICS},
        "data set": WINE,
        "study": study_titles(),
    }
    rows = [(kind, *item) for kind, items in sections.items() for item in items.items()]
    blocks: list[Block] = [
        Table.of(pd.DataFrame(items.items(), columns=[kind, "about"]))
        for kind, items in sections.items()
    ]
    return Report(
        "wineeval", blocks, {"list": pd.DataFrame(rows, columns=["kind", "name", "about"])}
    )


def _model_summary(name: str) -> str:
    if name not in MODELS:
        return "registered"
    return MODELS[name].summary + ("" if MODELS[name].is_default else " (only when named)")


def _metric_summary(name: str) -> str:
    tasks = " and ".join(_TASKS[task] for task in METRICS[name].tasks)
    return f"{METRICS[name].title}, for {tasks}{_FAMILIES.get(name, '')}"
