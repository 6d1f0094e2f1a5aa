"""Turning a trial's folds, or the trials that it derives from, into its result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wineeval.engine.schedule import Finished
from wineeval.engine.setup import Setup
from wineeval.protocol.derived import Underivable
from wineeval.protocol.folds import jackknife_blocks
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.scoring import Predictions, score, why_undefined
from wineeval.protocol.trial_id import TrialId
from wineeval.store.predictions import digest
from wineeval.store.trial import Result, Trial


@dataclass(frozen=True)
class Scorer:
    setup: Setup

    def unscored(self, trial: TrialId, status: str, reason: str) -> Result:
        recipe = self.setup.specs[trial.model].recipe(self.setup.experiment)
        return Result(Trial(trial, recipe, status, reason))

    def of_folds(self, finished: Finished) -> Result:
        folds, bare = (
            finished.folds,
            self.unscored(finished.trial, finished.status, finished.reason),
        )
        if finished.status != "ok":
            return bare
        trial = replace(
            bare.trial,
            note="; ".join(_once([note for fold in folds for note in fold.notes])),
            device="+".join(sorted({fold.device for fold in folds})),
            fits={name: [fold.facts.get(name) for fold in folds] for name in folds[0].facts},
        )
        curves = [
            {name: np.round(values, 4).tolist() for name, values in fold.history.items()}
            for fold, place in zip(folds, self.setup.folds, strict=True)
            if fold.history and place.repeat == 0
        ]
        result = Result(trial, None, curves, [fold.probed for fold in folds])
        return self._scored(result, Output.joined([fold.output for fold in folds]))

    def derived(self, trial: TrialId, sources: Sequence[Result]) -> Result:
        """It inherits its source's time, and its failure."""
        outputs = [each.predictions.outcome.output for each in sources if each.predictions]
        if broken := [each.trial for each in sources if not each.trial.ok]:
            return self.unscored(trial, broken[0].status, broken[0].note)
        derivation, parts, start = self.setup.derivation(trial), [], 0
        try:
            for fold in self.setup.folds:
                rows, start = slice(start, start + len(fold.test)), start + len(fold.test)
                rule = derivation.learn(self.setup.data, fold.train)
                parts.append(rule.apply([output.take(rows) for output in outputs]))
        except Underivable as reason:
            return self.unscored(trial, "skipped", str(reason))
        result = replace(sources[0], trial=replace(sources[0].trial, id=trial))
        return self._scored(result, Output.joined(parts))

    def completed(self, stored: Result) -> Result:
        """A stored result, with the scores that it lacks."""
        if stored.predictions is None:
            return stored
        lacking = [m for m in self.setup.metrics if m.name not in stored.trial.scores]
        scores = stored.trial.scores | score(stored.predictions, lacking)
        return replace(stored, trial=replace(stored.trial, scores=scores))

    def _scored(self, result: Result, output: Output) -> Result:
        predictions = self._blank.answered(output)
        scores = score(predictions, self.setup.metrics)
        undefined = [metric for metric in self.setup.metrics if np.isnan(scores[metric.name].value)]
        notes = [result.trial.note, *(why_undefined(predictions, metric) for metric in undefined)]
        note = "; ".join(dict.fromkeys(part for note in notes if note for part in note.split("; ")))
        trial = replace(result.trial, note=note, digest=digest(predictions), scores=scores)
        return replace(result, trial=trial, predictions=predictions)

    @cached_property
    def _blank(self) -> Predictions:
        data, folds = self.setup.data, self.setup.folds
        rows, sizes = np.concatenate([f.test for f in folds]), [len(f.test) for f in folds]
        return Predictions(
            np.repeat([fold.repeat for fold in folds], sizes),
            np.repeat([fold.number for fold in folds], sizes),
            data.rows[rows],
            jackknife_blocks(data, folds)[rows],
            replace(Outcome.pooled(data, [rows], [Output(data.y[rows])]), fold=None),
        )


def _once(notes: list[str]) -> list[str]:
    """A warning comes from each fold with other numbers in it, and the first is kept."""
    kinds: dict[str, str] = {}
    for note in notes:
        kinds.setdefault(re.sub(r"-?\d[\d.e+-]*", "", note), note)
    return list(kinds.values())
