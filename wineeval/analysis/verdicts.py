"""What the gate says of each trial, and of a whole comparison."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pandas as pd

from wineeval.analysis.leaderboard import with_decisions
from wineeval.analysis.slowdown import Slowdown
from wineeval.wording import figure, listed


@dataclass(frozen=True)
class Loss:
    """A fall in one metric that is not negligible. It `counts` where chance cannot explain it."""

    metric: str
    base: float
    new: float
    counts: bool

    def told(self, titles: dict[str, str]) -> str:
        return f"{titles[self.metric]} {figure(self.base)} -> {figure(self.new) or 'none'}"


@dataclass(frozen=True)
class Judgement:
    """`verdict` is same, better, worse, slower, missing or new. `base`, `new` and `limit` are in
    `metric`: the sort metric, unless the trial is worse only in another. `limit` is the change that
    noise or `max_drop` allows, and `slowdown` the new time over the old."""

    trial: str
    verdict: str
    fails: bool = False
    base: float = math.nan
    new: float = math.nan
    limit: float = math.nan
    identical: bool = False
    slowdown: float = math.nan
    note: str = ""
    metric: str = ""
    losses: tuple[Loss, ...] = ()

    def with_speed(self, slowdown: Slowdown | None, gates: bool) -> Judgement:
        """Unasked, times are only shown: stored ones vary with whatever else was running."""
        if slowdown is None:
            return self
        if gates and slowdown.is_real and self.verdict != "worse":
            return replace(self, verdict="slower", fails=True, slowdown=slowdown.ratio)
        return replace(self, slowdown=slowdown.ratio)


@dataclass(frozen=True)
class Comparison:
    """`titles` are those of the watched metrics, by name, with the sort metric first. `changed`
    holds "code", "data", both or neither, and `account` says so in sentences. `accepted` holds
    the judgements against a baseline that the new run has replaced."""

    titles: dict[str, str]
    judgements: list[Judgement]
    notes: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    changed: tuple[str, ...] = ()
    account: list[str] = field(default_factory=list)
    accepted: list[Judgement] | None = None

    @classmethod
    def joined(cls, tables: dict[str, Comparison]) -> Comparison:
        """A suite's, in which each trial has its table's name before its own."""

        def named(lists: dict[str, list[Judgement]]) -> list[Judgement]:
            return [replace(j, trial=f"{t}: {j.trial}") for t, each in lists.items() for j in each]

        def told(lines_of: Callable[[Comparison], list[str]]) -> list[str]:
            by_line: dict[str, list[str]] = defaultdict(list)
            for table, each in tables.items():
                for line in lines_of(each):
                    by_line[line].append(table)
            return [
                line if len(names) == len(tables) else f"{listed(names)}: {line}"
                for line, names in by_line.items()
            ]

        accepted = {t: each.accepted for t, each in tables.items() if each.accepted is not None}
        return cls(
            {name: title for each in tables.values() for name, title in each.titles.items()},
            named({table: each.judgements for table, each in tables.items()}),
            told(lambda each: each.notes),
            told(lambda each: each.decisions),
            tuple(sorted({what for each in tables.values() for what in each.changed})),
            told(lambda each: each.account),
            named(accepted) if accepted else None,
        )

    @property
    def regressed(self) -> bool:
        return any(judgement.fails for judgement in self.judgements)

    def frame(self) -> pd.DataFrame:
        """One row for each trial."""
        frame = pd.DataFrame(map(vars, self.judgements)).drop(columns="losses")
        frame.insert(5, "change", frame["new"] - frame["base"])
        return with_decisions(frame.assign(changed=" and ".join(self.changed)), self.decisions)
