"""Models ranked over many tables, and whether those ranks differ by more than chance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
lazy from scipy.stats import friedmanchisquare, wilcoxon

from wineeval.analysis.leaderboard import Board
from wineeval.data.schema import Floats
from wineeval.store.trial import Trial

LEVEL = 0.05


@dataclass(frozen=True)
class Ranking:
    """`boards` are by table. `entrant` names what a trial counts for: its model, or itself."""

    boards: dict[str, Board]
    entrant: Callable[[Trial], str]

    @cached_property
    def entries(self) -> dict[str, dict[str, Trial]]:
        """By table and entrant: its best trial, or else one that says why it has none."""
        return {
            table: {self.entrant(trial): trial for trial in reversed(board.trials)}
            for table, board in self.boards.items()
        }

    @cached_property
    def scores(self) -> pd.DataFrame:
        """[entrant, table]"""
        return self._each(lambda board, trial: board.value(trial) if trial.ok else np.nan)

    @cached_property
    def merits(self) -> pd.DataFrame:
        """Scores of which more is better. A failure is worse than any, and NaN is no entry."""
        signs = [board.record.metrics[board.record.sort].sign for board in self.boards.values()]
        lost = self._each(lambda board, trial: float(trial.broke or trial.status == "dropped")) == 1
        return (self.scores * signs).mask(lost, -np.inf)

    @cached_property
    def mean_ranks(self) -> pd.Series:
        """Best first. Where some could not enter, the others' ranks are spread over all places."""
        entered = self.merits.count()
        shares = (self.merits.rank(ascending=False) - 1) / (entered - 1).where(entered > 1)
        places = self.merits.notna().any(axis=1).sum()
        ranks = (
            1 + shares.mean(axis=1) * (places - 1)
            if places > 1
            else self.merits.rank().mean(axis=1)
        )
        return ranks.round(12).sort_values(kind="stable")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Each entrant against each that ranks below it, on the tables that both entered."""
        rows = []
        for one, other in combinations(self.mean_ranks.dropna().index, 2):
            gaps = self._gaps(one, other)
            p = float(wilcoxon(gaps[gaps != 0], method=_method(gaps)).pvalue) if gaps.any() else 1.0
            rows.append((one, other, (gaps > 0).sum(), (gaps == 0).sum(), (gaps < 0).sum(), p))
        frame = pd.DataFrame(rows, columns=["model", "against", "wins", "ties", "losses", "p"])
        return frame.assign(p_holm=holm(frame["p"].to_numpy(float)))

    @cached_property
    def friedman(self) -> pd.DataFrame:
        """One row, on those that entered every table; none where the test needs more."""
        ranks = self.merits.dropna().rank()
        if len(ranks) < 3 or ranks.shape[1] < 2 or (ranks.nunique() == 1).all():
            return pd.DataFrame(columns=["models", "tables", "statistic", "p"])
        test, (models, tables) = friedmanchisquare(*ranks.to_numpy()), ranks.shape
        row = {"models": models, "tables": tables, "statistic": test.statistic, "p": test.pvalue}
        return pd.DataFrame([row])

    def tally(self, own: str, mirrored: str) -> pd.Series:
        """Wins or losses over all tables and rivals."""
        sides = (("model", own), ("against", mirrored))
        counts = [self.pairs.groupby(side)[column].sum() for side, column in sides]
        return sum(each.reindex(self.mean_ranks.index, fill_value=0) for each in counts)

    def cliques(self) -> list[list[str]]:
        """The longest stretches of the order within which no pair differs."""
        order = self.mean_ranks.dropna().index.tolist()
        apart = set(
            self.pairs.query(f"p_holm < {LEVEL}")[["model", "against"]].itertuples(False, None)
        )
        found, reached = [], 0
        for start in range(len(order)):
            end = start + 1
            while end < len(order) and apart.isdisjoint(
                (name, order[end]) for name in order[start:end]
            ):
                end += 1
            if end > max(reached, start + 1):
                found.append(order[start:end])
            reached = max(reached, end)
        return found

    def _each(self, value: Callable[[Board, Trial], float]) -> pd.DataFrame:
        names = dict.fromkeys(
            self.entrant(t) for b in self.boards.values() for t in b.record.trials
        )
        columns = {
            table: {name: value(self.boards[table], trial) for name, trial in entries.items()}
            for table, entries in self.entries.items()
        }
        return pd.DataFrame(columns, dtype=float).reindex(list(names))

    def _gaps(self, one: str, other: str) -> Floats:
        """A score in the target's units gives a relative gap, so that no table's units decide."""
        first, second = self.merits.loc[one].to_numpy(), self.merits.loc[other].to_numpy()
        metrics = [board.record.metrics[board.record.sort] for board in self.boards.values()]
        with np.errstate(invalid="ignore", divide="ignore"):
            sizes = np.where(
                [m.highest is None for m in metrics], (abs(first) + abs(second)) / 2, 1
            )
            gaps = np.where(
                np.isinf(sizes) | np.isinf(first - second),
                np.sign(first - second) * 1e9,
                (first - second) / sizes,
            )
        return np.where(first == second, 0, gaps)[~np.isnan(first) & ~np.isnan(second)]


def holm(p: Floats) -> Floats:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def _method(gaps: Floats) -> str:
    """SciPy's own choice for a few tied gaps tries every sign, which takes seconds a pair."""
    return "exact" if np.count_nonzero(gaps) <= 50 else "asymptotic"
