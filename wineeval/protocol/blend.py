"""Choosing the members of a blend, and their weights."""

from dataclasses import replace

import numpy as np

from wineeval.data.schema import Floats
from wineeval.data.shuffle import shuffled
from wineeval.protocol.calibration import Calibration
from wineeval.protocol.lesson import Lesson
from wineeval.protocol.metric import Metric
from wineeval.protocol.metrics import METRICS
from wineeval.protocol.outcome import Output
from wineeval.protocol.rules import Decision, Rule, Step, Term, Underivable, through

ROUNDS = 20
# How far labels may lean to rare classes: probabilities are divided by the shares to this power.
LEANINGS = (0.0, 0.25, 0.5, 0.75, 1.0)
MOST_ROWS = 20_000


def blend_rule(lesson: Lesson, metric: Metric) -> Rule:
    """Greedy forward selection with replacement (Caruana and others, 2004). A score of labels or
    of ranks moves in steps, so there log loss picks the weights, and the score only how labels
    lean."""
    lesson, target = _thinned(lesson), lesson.truth.target
    answers = {
        s: a for s, a in lesson.answers.items() if a.scores is not None or not target.classes
    }
    if not answers:
        raise Underivable("no other model gave answers that can be blended")
    if not len(lesson.truth.truth):
        raise Underivable("a fold has too few training rows to choose weights on")
    terms, values = [], []
    for source, output in answers.items():
        steps: tuple[Step, ...] = ()
        if target.classes and not output.are_probabilities:
            steps = (Calibration.learn(lesson.answered(output), np.zeros(target.n_classes)),)
        output = through(steps, output)
        terms.append(Term(source, 0, steps))
        values.append(output.prediction if output.scores is None else output.scores)
    smooth = METRICS["log_loss" if target.classes else "rmse"]
    has_steps = target.classes and metric.name != "brier"
    judges = [smooth] if has_steps else [metric, smooth]
    weights = next(w for judge in judges if (w := _greedy(lesson, values, judge)).any())
    chosen = tuple(
        replace(terms[i], weight=round(float(weights[i]), 6))
        for i in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    )
    if not target.classes:
        return Rule(chosen)
    mixed = _output(np.tensordot(weights, values, 1))
    calibration = Calibration.learn(lesson.answered(mixed), np.zeros(target.n_classes))
    return Rule(chosen, (calibration, _decision(lesson, calibration.apply(mixed), metric)))


def _greedy(lesson: Lesson, values: list[Floats], metric: Metric) -> Floats:
    """Each source's weight; all 0 where the metric is undefined."""
    picks, reached, total = [], [], np.zeros_like(values[0])
    for size in range(1, ROUNDS + 1):
        merits = [_merit(lesson, _output((total + each) / size), metric) for each in values]
        picks.append(int(np.argmax(merits)))
        reached.append(max(merits))
        total += values[picks[-1]]
    if max(reached) == -np.inf:
        return np.zeros(len(values))
    picks = picks[: np.argmax(reached) + 1]
    return np.bincount(picks, minlength=len(values)) / len(picks)


def _decision(lesson: Lesson, output: Output, metric: Metric) -> Decision:
    if costs := lesson.truth.target.costs:
        return Decision(costs)
    leanings = LEANINGS[:1] if metric.needs_scores else LEANINGS
    tries = [Decision(np.diag(-(lesson.shares**-power)).round(5).tolist()) for power in leanings]
    return max(tries, key=lambda decision: _merit(lesson, decision.apply(output), metric))


def _merit(lesson: Lesson, output: Output, metric: Metric) -> float:
    value = metric.compute(lesson.answered(output))
    return -np.inf if np.isnan(value) else metric.sign * value


def _output(values: Floats) -> Output:
    return Output(values) if values.ndim == 1 else Output.of_probabilities(values)


def _thinned(lesson: Lesson) -> Lesson:
    if (size := len(lesson.truth.truth)) <= MOST_ROWS:
        return lesson
    rows = np.sort(shuffled(size, 0)[:MOST_ROWS])
    answers = {source: output.take(rows) for source, output in lesson.answers.items()}
    return replace(lesson, truth=lesson.truth.take(rows), answers=answers)
