"""Where a trial's answers come from: its own fit or other trials' answers, through a rule that may
have to be learned. Calibration, decisions by cost, `prior` and the blend are all such rules."""

from dataclasses import dataclass, replace

import numpy as np

from wineeval.data.target import Target
from wineeval.protocol.balance import BALANCINGS
from wineeval.protocol.blend import blend_rule
from wineeval.protocol.calibration import Calibration
from wineeval.protocol.lesson import Lesson
from wineeval.protocol.metric import Metric
from wineeval.protocol.rules import ByPrior, Decision, Rule, Step, Term, through
from wineeval.protocol.trial_id import TrialId


@dataclass(frozen=True)
class Derivation:
    """A fitted trial is its own source. This kind passes its source's answers on."""

    sources: tuple[TrialId, ...]

    # Whether the rule needs answers to other rows, and whether it can do without broken sources.
    learns = False
    chooses = False

    @staticmethod
    def of(trial: TrialId, target: Target) -> Derivation:
        """For the trial of a model that is fitted and balanced."""
        if not target.classes or (trial.balance == "none" and not target.costs):
            return Derivation((trial,))
        return Calibrated((fitted_trial(trial),), trial.balance)

    def learn(self, lesson: Lesson) -> Rule:
        return Rule((Term(self.sources[0]),))


@dataclass(frozen=True)
class Calibrated(Derivation):
    """Labels as the balancing leans them, or by cost, and probabilities at the real rates."""

    balance: str

    learns = True

    def learn(self, lesson: Lesson) -> Rule:
        [source], costs = self.sources, lesson.truth.target.costs
        steps: list[Step] = [ByPrior(lesson.counts.tolist())] if self.balance == "prior" else []
        output = through(steps, lesson.answers[source])
        if output.are_probabilities or costs:
            # Bayes' rule would undo the balancing of a model that had followed it exactly.
            undone = BALANCINGS[self.balance].strength * np.log(np.maximum(lesson.counts, 1))
            steps.append(Calibration.learn(lesson.answered(output), undone - undone.mean()))
        return Rule((Term(source),), (*steps, Decision(costs)) if costs else tuple(steps))


@dataclass(frozen=True)
class Blended(Derivation):
    metric: Metric

    learns = True
    chooses = True

    def learn(self, lesson: Lesson) -> Rule:
        return blend_rule(lesson, self.metric)


def fitted_trial(trial: TrialId) -> TrialId:
    return trial if BALANCINGS[trial.balance].recipe else replace(trial, balance="none")
