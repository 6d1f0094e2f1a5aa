"""Rules that turn answers into other answers. Runs and saved models hold them as JSON."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from wineeval.protocol.calibration import Calibration
from wineeval.protocol.outcome import Output
from wineeval.protocol.trial_id import TrialId


class Underivable(Exception):
    """The sources' answers are not what the rule needs. The message is the reason."""


@dataclass(frozen=True)
class ByPrior:
    """Divides each class's probability by the square root of its share of these training rows."""

    counts: list[int]

    def apply(self, output: Output) -> Output:
        if output.scores is None or not output.are_probabilities:
            raise Underivable("it gives no probabilities to adjust")
        adjusted = output.scores / np.sqrt(np.maximum(self.counts, 1) / sum(self.counts))
        return Output.of_probabilities(adjusted / adjusted.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Decision:
    """Gives each row the label of least expected loss. The probabilities stay as they are."""

    losses: list[list[float]]  # [true class, label]

    def apply(self, output: Output) -> Output:
        assert output.scores is not None
        return Output((output.scores @ np.array(self.losses)).argmin(axis=1), output.scores, True)


type Step = ByPrior | Calibration | Decision

# Stored files hold these names and their classes' fields, so a change needs a migration.
_STEPS: frozendict[str, type[Step]] = frozendict(
    prior=ByPrior, calibration=Calibration, decision=Decision
)
_NAMES = {step: name for name, step in _STEPS.items()}


@dataclass(frozen=True)
class Term:
    """A source's part in a rule. Its answers first go through its own `steps`."""

    source: TrialId
    weight: float = 1.0
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Rule:
    """The weighted mean of its terms' answers, then each step in turn."""

    terms: tuple[Term, ...]
    steps: tuple[Step, ...] = ()

    def apply(self, answers: Callable[[TrialId], Output]) -> Output:
        parts = (through(term.steps, answers(term.source)) for term in self.terms)
        return through(self.steps, mean_of(parts, [term.weight for term in self.terms]))

    def stored(self) -> dict[str, Any]:
        terms = [
            {"source": list(t.source.parts), "weight": t.weight, "steps": _stored(t.steps)}
            for t in self.terms
        ]
        return {"terms": terms, "steps": _stored(self.steps)}

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        terms = (
            Term(TrialId(*t["source"]), float(t["weight"]), _restored(t["steps"]))
            for t in stored["terms"]
        )
        return cls(tuple(terms), _restored(stored["steps"]))


@dataclass(frozen=True)
class Formula:
    """A trial's answers in terms of fitted models' own. In a trial's rule the trial itself stands
    for its fit, and a trial without a rule is just its fit."""

    trial: TrialId
    rules: dict[TrialId, Rule]

    def fits(self, trial: TrialId | None = None) -> list[TrialId]:
        trial = trial or self.trial
        sources = [t.source for t in self.rules[trial].terms] if trial in self.rules else [trial]
        found = (fit for s in sources for fit in ([s] if s == trial else self.fits(s)))
        return list(dict.fromkeys(found))

    def answer(self, of_fit: Callable[[TrialId], Output], trial: TrialId | None = None) -> Output:
        trial = trial or self.trial
        if trial not in self.rules:
            return of_fit(trial)
        return self.rules[trial].apply(
            lambda source: of_fit(source) if source == trial else self.answer(of_fit, source)
        )

    def stored(self) -> dict[str, Any]:
        rules = [{"of": list(trial.parts), **rule.stored()} for trial, rule in self.rules.items()]
        return {"trial": list(self.trial.parts), "rules": rules}

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        rules = {TrialId(*rule["of"]): Rule.restore(rule) for rule in stored["rules"]}
        return cls(TrialId(*stored["trial"]), rules)


def through(steps: Iterable[Step], output: Output) -> Output:
    for step in steps:
        output = step.apply(output)
    return output


def mean_of(outputs: Iterable[Output], weights: list[float]) -> Output:
    """Of numbers, or of scores, whose largest gives the label. A lone answer stays whole."""
    total: Any = 0
    for output, weight in zip(outputs, weights, strict=True):
        if len(weights) == 1:
            return output
        values = output.prediction if output.scores is None else output.scores
        total = total + weight / sum(weights) * values
    if output.scores is None:
        return Output(total)
    return Output(total.argmax(axis=1), total, output.are_probabilities)


def _stored(steps: Iterable[Step]) -> list[dict[str, Any]]:
    return [{"step": _NAMES[type(step)], **asdict(step)} for step in steps]


def _restored(stored: list[dict[str, Any]]) -> tuple[Step, ...]:
    return tuple(
        _STEPS[each["step"]](**{k: v for k, v in each.items() if k != "step"}) for each in stored
    )
