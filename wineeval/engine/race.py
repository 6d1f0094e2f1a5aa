"""A race: every trial is fitted on a little, and only those that may matter on the rest."""

import time
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from wineeval.analysis.uncertainty import Comparison
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.heats import Heat, Standings, idle_balancings, plan_heats
from wineeval.engine.schedule import OUT_OF_TIME, Finished, Terms
from wineeval.engine.scorer import Scorer
from wineeval.engine.setup import Setup
from wineeval.engine.timetable import Timetable
from wineeval.protocol.derived import fitted_trial
from wineeval.protocol.lesson import Lesson
from wineeval.protocol.outcome import Output
from wineeval.protocol.rules import Underivable
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import DataSummary
from wineeval.store.trial import Exit, Result, Trial
from wineeval.wording import counted


class Race:
    """It is run among fits: a trial that is derived from one goes on or stops with it."""

    def __init__(
        self, evaluator: Evaluator, setup: Setup, data: DataSummary, deadline: float, log: Path
    ) -> None:
        self._evaluator, self._setup, self._data, self._log = evaluator, setup, data, log
        self._timetable = Timetable(setup, evaluator.slots, deadline)
        self._terms = Terms()
        self._fits: list[TrialId] = []  # those still in, the most promising first
        self._out: dict[TrialId, Trial] = {}
        self._sure: TrialId | None = None
        self._earlier: dict[TrialId, float] = {}
        self._scored: dict[TrialId, Trial] = {}  # in this heat

    def run(
        self, trials: list[TrialId], known: Iterable[Result], with_heats: bool = True
    ) -> Generator[Result]:
        """Each trial's result, as `Evaluator.run` gives them. The dropped ones come first."""
        setup = self._setup
        blends = [trial for trial in trials if setup.specs[trial.model].blends]
        entered = {
            trial: fitted_trial(trial)
            for trial in trials
            if trial not in blends and not setup.obstacle(trial) and not self._is_dummy(trial)
        }
        known = list(known)
        fits = dict.fromkeys(entered.values()).keys() - {result.trial.id for result in known}
        self._fits = self._timetable.cheapest_first(sorted(fits))
        heats = plan_heats(setup) if with_heats else []
        for number, heat in enumerate(heats):
            if len(self._fits) > 1 and (end := self._timetable.end_of_heat(len(heats) - number)):
                self._scored = {}
                if not number and setup.sort.needs_scores and not setup.experiment.balance:
                    self._try_balancings(heat, end)
                self._hold(
                    heat, number, [t for t, fit in entered.items() if fit in self._fits], end
                )
                self._secure_an_answer([t for t in trials if self._is_dummy(t)][:1])
        finalists, has_time_to_blend = self._timetable.finalists(self._fits, bool(blends))
        self._drop(dict.fromkeys(blends * (not has_time_to_blend), OUT_OF_TIME))

        ends = {t: self._out[fit] for t in trials if (fit := entered.get(t, t)) in self._out}
        yield from (Result(replace(end, id=trial)) for trial, end in ends.items())
        places = {fit: place for place, fit in enumerate(finalists)}
        rest = sorted(trials, key=lambda trial: places.get(fitted_trial(trial), -1))
        yield from self._evaluator.run(
            setup,
            [trial for trial in rest if trial not in ends],
            known=[*known, *map(Result, self._out.values())],
            log=self._log,
            terms=replace(self._terms, deadline=self._timetable.end_of_final),
        )

    def _try_balancings(self, heat: Heat, end: float) -> None:
        """A balancing moves the labels, and seldom betters the scores behind them. So the costlier
        half of the balanced fits enter only if theirs helps the cheaper half."""
        balanced = [fit for fit in self._fits if fit.balance != "none"]
        costly = balanced[len(balanced) // 2 :]
        if not costly:
            return
        first = [fit for fit in self._fits if fit not in costly]
        answers = self._answers(heat, first, f"race, {counted(len(first), 'fit')} on {heat}", end)
        if compared := self._compared(heat, list(answers), answers):
            idle = idle_balancings(compared)
            reason = f"its balancing did not help quicker models on {heat}"
            self._drop({fit: reason for fit in costly if fit.balance in idle})

    def _answers(
        self, heat: Heat, fits: list[TrialId], title: str, end: float
    ) -> dict[TrialId, Output]:
        terms = replace(self._terms, deadline=end)
        ended = self._evaluator.fitted(self._on(heat), fits, title, log=self._log, terms=terms)
        with closing(ended):
            finished = {each.trial: each for each in ended}
        answers = {}
        for fit in fits:
            if folds := finished[fit].folds:
                answers[fit] = Output.joined([fold.output for fold in folds])
                self._timetable.note(finished[fit], heat)
            elif self._is_the_end(finished[fit], heat):
                self._drop({fit: finished[fit].reason}, finished[fit].status)
        return answers

    def _on(self, heat: Heat) -> Setup:
        return replace(self._setup, folds=heat.folds, metrics=[self._setup.sort])

    def _hold(self, heat: Heat, number: int, trials: list[TrialId], end: float) -> None:
        setup, title = self._setup, f"race, {counted(len(trials), 'trial')} on {heat}"
        answers = self._answers(heat, self._fits, title, end)
        # Before the standings, so that none loses to a trial that could not finish.
        self._drop(dict.fromkeys(self._timetable.too_slow(self._fits), OUT_OF_TIME))
        answers = {fit: output for fit, output in answers.items() if fit in self._fits}
        if not (standings := self._standings(heat, trials, answers)):
            return
        losers = standings.losers(answers, is_early=heat.by_rows and not number)
        self._sure = self._sure or self._timetable.surest([*standings.ranked(), *self._fits])
        losers = {fit: reason for fit, reason in losers.items() if fit != self._sure}
        luck = 0.0
        if losers and not heat.by_rows:  # these rows pick the finalists, and then score them
            going_on = sum(fitted_trial(t.id) not in losers for t in standings.compared.trials)
            share = len(heat.tested) * setup.experiment.repeats / sum(self._data.test_rows)
            luck = standings.compared.flattery(going_on) * min(1, share)
        self._drop(losers, exit=Exit(number, setup.sort.name, float(f"{luck:.3g}")))
        in_order = dict.fromkeys([*standings.ranked(), *self._fits])
        self._fits = [fit for fit in in_order if fit not in self._out]

    def _secure_an_answer(self, dummy: list[TrialId]) -> None:
        """Times are only guessed, so one quick fit goes through all its folds at once."""
        if self._sure and not self._timetable.is_done(self._sure):
            terms = replace(self._terms, deadline=self._timetable.end_of_final)
            title, fits = f"{self._sure.name}, as a first answer", [self._sure, *dummy]
            for each in self._evaluator.fitted(self._setup, fits, title, None, self._log, terms):
                if each.folds and each.trial == self._sure:
                    self._timetable.note(each, Heat(self._setup.folds, False))

    @staticmethod
    def _is_the_end(finished: Finished, heat: Heat) -> bool:
        """A model that cannot do with a few rows may do with all, and one that this heat had no
        time for may find some later."""
        return finished.status == "timeout" or (finished.status != "dropped" and not heat.by_rows)

    def _compared(
        self, heat: Heat, trials: list[TrialId], answers: dict[TrialId, Output]
    ) -> Comparison | None:
        setup = self._on(heat)
        scorer, metric, known = Scorer(setup), setup.sort, self._scored
        trials = [trial for trial in trials if fitted_trial(trial) in answers]
        for trial in trials:
            if trial not in known:
                fit = fitted_trial(trial)
                # With no rows to learn from, a rule only undoes its balancing.
                untaught = self._lesson(heat, {fit: answers[fit]}, slice(0))
                try:
                    output = setup.derivation(trial).learn(untaught).apply(answers.__getitem__)
                except Underivable:
                    continue
                known[trial] = scorer.scored(scorer.unscored(trial, "ok", ""), output).trial
        scored = [known[trial] for trial in trials if trial in known]
        return Comparison.of_trials(scored, metric.name, metric.sign, self._data)

    def _standings(
        self, heat: Heat, trials: list[TrialId], answers: dict[TrialId, Output]
    ) -> Standings | None:
        if not (compared := self._compared(heat, trials, answers)):
            return None
        values = {t.id: value for t, value in zip(compared.trials, compared.values, strict=True)}
        gains = [value - self._earlier.get(trial, value) for trial, value in values.items()]
        self._earlier = values if heat.by_rows else {}
        hopes = compared.values + np.maximum(gains, 0) * heat.by_rows
        return Standings(heat, compared, hopes, self._weights(heat, answers))

    def _weights(self, heat: Heat, answers: dict[TrialId, Output]) -> dict[TrialId, float]:
        setup = self._setup
        blends = [setup.derivation(t) for t in setup.trials if setup.specs[t.model].blends]
        if not blends:
            return {}
        candidates = {fit: answers[fit] for fit in blends[0].sources if fit in answers}
        started = time.monotonic()
        try:
            terms = blends[0].learn(self._lesson(heat, candidates, slice(None))).terms
        except Underivable:
            return {}
        self._timetable.note_blend(time.monotonic() - started, len(candidates), len(heat.tested))
        return dict.fromkeys(candidates, 0.0) | {term.source: term.weight for term in terms}

    def _lesson(self, heat: Heat, answers: dict[TrialId, Output], part: slice) -> Lesson:
        folds, places = heat.folds, np.arange(len(heat.tested))[part]
        numbers = np.repeat(range(len(folds)), [len(fold.test) for fold in folds])
        taught = {fit: output.take(places) for fit, output in answers.items()}
        data, train = self._setup.data, folds[-1].train
        return Lesson.of(data, train, heat.tested[places], numbers[places], taught)

    def _drop(
        self, reasons: dict[TrialId, str], status: str = "dropped", exit: Exit | None = None
    ) -> None:
        scorer = Scorer(self._setup)
        for fit, reason in reasons.items():
            self._out[fit] = replace(scorer.unscored(fit, status, reason).trial, exit=exit)
        self._fits = [fit for fit in self._fits if fit not in reasons]

    def _is_dummy(self, trial: TrialId) -> bool:
        return self._setup.specs[trial.model].name.model == "dummy"
