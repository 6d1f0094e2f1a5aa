"""What a metric is."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from wineeval.data.target import Target
from wineeval.protocol.formulas import Undefined
from wineeval.protocol.outcome import Outcome


@dataclass(frozen=True)
class Metric:
    """`formula` gives NaN, or raises Undefined, where there is no score. `tasks` holds "classify",
    "regress", "ordered" for classes that have an order, or "costed" for those that have costs."""

    name: str
    title: str
    formula: Callable[[Outcome], float]
    tasks: tuple[str, ...] = ("classify",)
    higher_is_better: bool = True
    bounds: tuple[float, float] = (0.0, 1.0)
    needs_scores: bool = False

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def compute(self, outcome: Outcome) -> float:
        try:
            return self.formula(outcome) if len(outcome.truth) else math.nan
        except Undefined:
            return math.nan

    def suits(self, target: Target) -> bool:
        has = {target.kind: True, "ordered": target.ordered, "costed": bool(target.costs)}
        return any(has.get(task) for task in self.tasks)
