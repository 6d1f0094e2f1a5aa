"""Turning a trial's folds, or the trials that it derives from, into its result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from wineeval.engine.schedule import Finished
from wineeval.engine.setup import Setup
from wineeval.protocol.cross_fitting import Applied, CrossFitter, Inner
from wineeval.protocol.folds import jackknife_blocks
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.rules import Underivable
from wineeval.protocol.scoring import Predictions, score, why_undefined
from wineeval.protocol.trial_id import TrialId
from wineeval.store.predictions import digest
from wineeval.store.trial import Result, Trial


@dataclass(frozen=True)
class Scorer:
    setup: Setup
    inner: Inner = field(default_factory=Inner)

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
        output = Output.joined([fold.output for fold in folds])
        if not self.setup.derivation(trial.id).learns:
            return self.scored(result, output)
        return self._ruled(result, self._fitter.apply(trial.id, {trial.id: output}))

    def derived(self, trial: TrialId, sources: Sequence[Result]) -> Result:
        """It inherits its source's time and failure; a blend takes whichever sources finished."""
        chooses = self.setup.derivation(trial).chooses
        answers = {s.trial.id: s.predictions.outcome.output for s in sources if s.predictions}
        if not answers and not chooses:
            return self.unscored(trial, sources[0].trial.status, sources[0].trial.note)
        if not self.setup.derivation(trial).learns:
            return replace(sources[0], trial=replace(sources[0].trial, id=trial))
        try:
            applied = self._fitter.apply(trial, answers)
        except Underivable as reason:
            return self.unscored(trial, "skipped", str(reason))
        if chooses:
            bare = self.unscored(trial, "ok", "").trial
            return self._ruled(Result(_blend(bare, applied, sources)), applied)
        return self._ruled(replace(sources[0], trial=replace(sources[0].trial, id=trial)), applied)

    def completed(self, stored: Result) -> Result:
        """A stored result, with the scores that it lacks."""
        if stored.predictions is None:
            return stored
        lacking = [m for m in self.setup.metrics if m.name not in stored.trial.scores]
        scores = stored.trial.scores | score(stored.predictions, lacking)
        return replace(stored, trial=replace(stored.trial, scores=scores))

    def _ruled(self, result: Result, applied: Applied) -> Result:
        trial = replace(result.trial, rule=applied.final)
        return self.scored(replace(result, trial=trial), applied.output)

    @cached_property
    def _fitter(self) -> CrossFitter:
        return CrossFitter(self.setup.data, self.setup.folds, self.setup.derivation, self.inner)

    def scored(self, result: Result, output: Output) -> Result:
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


def _blend(bare: Trial, applied: Applied, sources: Sequence[Result]) -> Trial:
    """It takes as long as its members together. `members` are the weights that each fold chose."""
    weights = {term.source: term.weight for term in applied.final.terms}
    members = [each.trial for each in sources if each.trial.id in weights]
    fits = {name: members[0].fits[name] for name in ("calibration_s", "rows")}
    for name in ("fit_s", "predict_s"):
        totals = np.sum([member.fits[name] for member in members], axis=0)
        fits[name] = [float(f"{total:.4g}") for total in totals]
    fits["members"] = [{t.source.name: t.weight for t in rule.terms} for rule in applied.by_fold]
    return replace(
        bare,
        note=" + ".join(f"{weight:.0%} {source.name}" for source, weight in weights.items()),
        device="+".join(sorted({part for member in members for part in member.device.split("+")})),
        fits=fits,
    )


def _once(notes: list[str]) -> list[str]:
    """A warning comes from each fold with other numbers in it, and the first is kept."""
    kinds: dict[str, str] = {}
    for note in notes:
        kinds.setdefault(re.sub(r"-?\d[\d.e+-]*", "", note), note)
    return list(kinds.values())
