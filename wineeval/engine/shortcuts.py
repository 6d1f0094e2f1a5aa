"""How far each common shortcut would inflate the scores on this table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.copies import identical_rows
from wineeval.data.dataset import Dataset
from wineeval.data.description import describe
from wineeval.data.schema import Ints
from wineeval.data.shuffle import seed_for
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.setup import Setup, Supplied, resolve
from wineeval.errors import require_known
from wineeval.experiment import SHORTCUTS, Experiment
from wineeval.protocol.balance import BALANCINGS
from wineeval.protocol.folds import make_folds
from wineeval.protocol.leaks import honest_dataset
from wineeval.protocol.metrics import HEADLINE
from wineeval.protocol.training import Source, Training
from wineeval.protocol.trial_id import TrialId
from wineeval.store.trial import Trial

SINGLE_SPLITS = 20
# A search fits hundreds of times, so by default it uses the quicker model.
_USUAL_MODEL, _SEARCHED_MODEL = "forest", "tree"

Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Audit:
    """`table` has a row for each shortcut, model and metric. `twins` is the share of the
    shortcut's test rows that have an identical row in training."""

    name: str
    notes: list[str]
    table: pd.DataFrame
    decisions: tuple[str, ...]


def audit_table(
    evaluator: Evaluator, experiment: Experiment, supplied: Supplied, shortcuts: tuple[str, ...]
) -> Audit:
    require_known("shortcut", shortcuts, SHORTCUTS)
    auditor = _Auditor(evaluator, experiment, supplied)
    for line in describe(auditor.data):
        evaluator.listener.say(line)
    rows = [row for name in shortcuts or SHORTCUTS for row in getattr(auditor, name)()]
    columns = ["shortcut", "model", "metric", "honest", "with_shortcut", "inflation", "twins"]
    return Audit(
        auditor.data.name,
        auditor.notes,
        pd.DataFrame(rows, columns=columns),
        auditor.data.decisions,
    )


class _Auditor:
    """Has a method for each shortcut."""

    def __init__(self, evaluator: Evaluator, experiment: Experiment, supplied: Supplied) -> None:
        self._evaluator, self._experiment, self._supplied = evaluator, experiment, supplied
        self.data = honest_dataset(experiment, supplied.frames)
        self.notes = list(self.data.decisions)
        self._plain = self._setup(_USUAL_MODEL)
        self._honest: dict[str, list[Trial]] = {}
        wanted = {HEADLINE[self.data.target.kind][0], self._plain.sort.name, *experiment.metrics}
        self._metrics = [metric for metric in self._plain.metrics if metric.name in wanted]

    def copies(self) -> Rows:
        data = self.data
        tied = {"copies": data.copies in ("group", "drop"), "groups": bool(data.group_column)}
        tied["time"] = data.time is not None
        if not any(tied.values()):
            self.notes.append("No copies, groups or time hold rows together, so none can be split.")
            return
        if data.copies == "drop":
            data = honest_dataset(replace(self._experiment, copies="split"), self._supplied.frames)
        title = f"{' and '.join(name for name in tied if tied[name])} split across folds"
        yield from self._versus(title, self._honest_under("none"), self._shuffled(data))

    def over(self) -> Rows:
        return self._resampled("over", "over-sampling")

    def smote(self) -> Rows:
        return self._resampled("smote", "SMOTE")

    def under(self) -> Rows:
        if self.data.target.n_classes == 2:
            drawn = self.data.only(_majority_with_replacement(self.data, self._experiment.seed))
            title = "drawing with replacement before the split"
            yield from self._versus(title, self._honest_under("under"), self._shuffled(drawn))

    def features(self) -> Rows:
        return self._peeking("features chosen on the test rows", subsets=True)

    def parameters(self) -> Rows:
        return self._peeking("parameters chosen on the test rows", tune=True)

    def luck(self) -> Rows:
        if self.data.time is not None or self._experiment.test:
            self.notes.append("The split is fixed by time or a test table, so it holds no luck.")
            return
        share = self._experiment.holdout or 0.2
        experiment = replace(self._experiment, holdout=share, repeats=SINGLE_SPLITS)
        title = f"the luckiest of {SINGLE_SPLITS} single splits"
        setup = replace(self._plain, folds=make_folds(self.data, experiment))
        for trial in self._fit(setup, title):
            for metric in self._metrics:
                score = trial.scores[metric.name]
                luckiest = metric.sign * np.nanmax(metric.sign * np.array(score.folds))
                yield _row(title, trial.id.model, metric, score.value, luckiest)

    def _resampled(self, balance: str, name: str) -> Rows:
        data = self.data
        if data.target.kind in BALANCINGS[balance].kinds:
            source = Source(data, self._experiment.seed)
            sample = Training(source, (), np.arange(len(data.y)), balance=balance).sample("raw")
            leaky = self._shuffled(sample.as_dataset(data))
            yield from self._versus(f"{name} before the split", self._honest_under(balance), leaky)

    def _peeking(self, title: str, **search: bool) -> Rows:
        nested = self._setup(_SEARCHED_MODEL, **search)
        peeking = {
            label: replace(spec, search=replace(spec.search, peeks=True))
            for label, spec in nested.specs.items()
        }
        honest = self._fit(nested, title.replace("on the test rows", "inside the folds"))
        yield from self._versus(title, honest, replace(nested, specs=peeking), twins=False)

    def _setup(self, usual: str, **changes: Any) -> Setup:
        experiment = self._experiment
        if experiment.models == Experiment().models:
            own = {name: v for name, v in experiment.set.items() if name == usual}
            changes |= {"models": usual, "set": own, "space": {}}
        return resolve(replace(experiment, **changes), self._supplied, data=self.data)

    def _shuffled(self, data: Dataset) -> Setup:
        """These rows split at random, as if each stood alone."""
        alone, data = np.arange(len(data.y)), replace(data, target=self._plain.data.target)
        data = replace(data, groups=alone, rows=alone, time=None)
        return replace(self._plain, data=data, folds=make_folds(data, self._experiment))

    def _honest_under(self, balance: str) -> list[Trial]:
        if balance not in self._honest:
            self._honest[balance] = self._fit(self._plain, f"honest, {balance}", balance)
        return self._honest[balance]

    def _fit(self, setup: Setup, title: str, balance: str = "none") -> list[Trial]:
        labels = [label for label, spec in setup.specs.items() if not spec.blends]
        wanted = [TrialId(label, self._experiment.prepare[0], balance) for label in labels]
        results = self._evaluator.run(replace(setup, metrics=self._metrics), wanted, title=title)
        trials = sorted((result.trial for result in results), key=lambda t: wanted.index(t.id))
        self.notes += [f"{title}: {t.id.model} {t.status}: {t.note}" for t in trials if not t.ok]
        return [trial for trial in trials if trial.ok]

    def _versus(self, title: str, honest: list[Trial], leaky: Setup, twins: bool = True) -> Rows:
        flattered = {trial.id.model: trial for trial in self._fit(leaky, title)}
        for trial in (trial for trial in honest if trial.id.model in flattered):
            for metric in self._metrics:
                scores = (t.scores[metric.name].value for t in (trial, flattered[trial.id.model]))
                row = _row(title, trial.id.model, metric, *scores)
                yield row | ({"twins": _share_with_twins(leaky)} if twins else {})


def _row(title: str, model: str, metric: Any, honest: float, flattered: float) -> dict[str, Any]:
    scores = {"honest": honest, "with_shortcut": flattered}
    gain = metric.sign * (flattered - honest)
    return {"shortcut": title, "model": model, "metric": metric.name, **scores, "inflation": gain}


def _majority_with_replacement(data: Dataset, seed: int) -> Ints:
    """As `sklearn.utils.resample` does unless it is told otherwise."""
    minority = data.y == np.bincount(data.y).argmin()
    random = np.random.RandomState(seed_for(seed, "audit"))
    drawn = random.choice(np.flatnonzero(~minority), minority.sum())
    return np.concatenate([np.flatnonzero(minority), drawn])


def _share_with_twins(setup: Setup) -> float:
    same = identical_rows(setup.data.x)
    return float(np.concatenate([np.isin(same[f.test], same[f.train]) for f in setup.folds]).mean())
