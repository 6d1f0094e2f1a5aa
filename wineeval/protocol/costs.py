"""The user's costs as a matrix over the data set's classes."""

from dataclasses import replace

import numpy as np

from wineeval.data.target import Target
from wineeval.errors import InputError, require_known
from wineeval.options import Costs
from wineeval.wording import listed


def with_costs(target: Target, costs: Costs | None) -> Target:
    if costs is None:
        return target
    if not target.classes:
        raise InputError(f"--costs needs classes, but the task is to {target.kind}")
    try:
        matrix = np.array(_rows(target, costs), float)
    except InputError as error:
        raise InputError(f"--costs: {error}") from None
    if not np.ptp(matrix, axis=1).any():
        raise InputError("--costs: every answer costs the same, so there is nothing to decide")
    return replace(target, costs=matrix.tolist())


def by_label(target: Target) -> Costs | None:
    """The costs in a form that holds whatever the classes' order, and whichever is rarer."""
    labels = [str(label) for label in target.classes]
    rows = zip(labels, target.costs or (), strict=False)
    return {true: dict(zip(labels, row, strict=True)) for true, row in rows} or None


def _rows(target: Target, costs: Costs) -> list[list[float]]:
    labels, k = [str(label) for label in target.classes], target.n_classes
    shape = f"{k} rows of {k}, a row for each true class, in the order {listed(labels)}"
    if isinstance(costs, list):
        if len(costs) != k:
            raise InputError(f"the matrix has {len(costs)} rows; give {shape}")
        return costs
    if isinstance(costs.get("miss"), float):
        if target.positive is None:
            raise InputError(f"miss and false_alarm need two classes; give {shape}, as in 0,1;5,0")
        rows = [[0.0, 0.0], [0.0, 0.0]]
        rows[target.positive][1 - target.positive] = costs["miss"]
        rows[1 - target.positive][target.positive] = costs["false_alarm"]
        return rows
    require_known("class", [*costs, *(label for row in costs.values() for label in row)], labels)
    for true in labels:
        if lacking := [label for label in labels if label not in (true, *costs.get(true, ()))]:
            raise InputError(f"no cost is given for calling a true {true} {lacking[0]}")
    return [[costs.get(true, {}).get(label, 0.0) for label in labels] for true in labels]
