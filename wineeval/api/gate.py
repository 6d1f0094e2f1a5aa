"""Catching regressions."""

import shutil
from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from wineeval.analysis.against import find_commit, time_against
from wineeval.analysis.gate import Comparison, compare_records, require_comparable
from wineeval.analysis.leaderboard import with_metrics
from wineeval.analysis.slowdown import stored_slowdowns
from wineeval.analysis.speeds import compare_timings
from wineeval.api.call import Call
from wineeval.api.keywords import CheckOptions, GateOptions
from wineeval.api.runs import RUN_OPTIONS, Run, RunLike, continuing, load_run, timings_path
from wineeval.engine.refit import Refit
from wineeval.engine.reseeding import reseeded_scores
from wineeval.engine.running import run_experiment
from wineeval.engine.trials import fitted_key
from wineeval.errors import InputError
from wineeval.experiment import Gate
from wineeval.protocol.scoring import Score
from wineeval.report.report import Report
from wineeval.report.verdicts import as_junit, verdict_report
from wineeval.store.files import replacing
from wineeval.store.record import Key
from wineeval.store.stored import CURVES, PREDICTIONS, Stored
from wineeval.store.timings import read_timings


@dataclass(frozen=True, repr=False)
class Verdict:
    """`run` is the run that `check` made."""

    comparison: Comparison
    run: Run | None = None

    @property
    def regressed(self) -> bool:
        return self.comparison.regressed

    def table(self) -> pd.DataFrame:
        """One row for each trial, with its verdict and whether that fails the gate."""
        return self.comparison.frame()

    def report(self, show_all: bool = False) -> Report:
        return verdict_report(self.comparison, show_all)

    def render(self, format: str = "markdown") -> str:
        """In any report format, or as "junit"."""
        return as_junit(self.comparison) if format == "junit" else self.report().render(format)

    def __repr__(self) -> str:
        return repr(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def compare(base: RunLike, new: RunLike, **options: Unpack[GateOptions]) -> Verdict:
    """The verdict on two stored runs, or on two results of `throughput`.

    Raises InputError, naming what differs, if their data, folds or protocol do.
    """
    gate = Gate.take(Call.of(options, Gate.names()).given)
    paths = [path for path in map(timings_path, (base, new)) if path]
    if len(paths) == 1:
        raise InputError(f"not comparable: only {paths[0]} holds throughput timings")
    if paths:
        return Verdict(
            compare_timings(read_timings(paths[0]), read_timings(paths[1]), gate.max_slowdown)
        )
    old, now = load_run(base).stored, load_run(new).stored
    require_comparable(old.record, now.record)
    before = with_metrics(old, sort=gate.metric)
    after = with_metrics(now, sort=before.sort)
    slowdowns = stored_slowdowns(before, after, gate.max_slowdown)
    return Verdict(compare_records(before, after, gate.max_drop, slowdowns, gate.gate == "speed"))


def check(
    base: RunLike, against: str | None = None, update: bool = False, **options: Unpack[CheckOptions]
) -> Verdict:
    """Refit the baseline's experiment with today's code, and compare.

    A loss that the two runs leave in doubt is refitted under more seeds. `against` is a git commit
    to time today's code against. `update` makes the new run the baseline, also where the two cannot
    be compared. Outside models must be named again, with `models` or `config`, or registered.
    """
    call = continuing(Call.of(options, [*RUN_OPTIONS, *Gate.names()]), base)
    gate, old = Gate.take(call.given), load_run(base).stored
    before = with_metrics(old, sort=gate.metric)
    commit = find_commit(against) if against else None
    if commit and (call.supplied.frames or call.supplied.models):
        raise InputError(
            "--against runs old code in another process, so it needs files and module:factory names"
        )
    experiment = call.replacing(old.record)
    if before.sort != old.record.sort or experiment.sort not in (None, before.sort):
        experiment = replace(experiment, metrics=(*experiment.metrics, before.sort))
    expected = None if update else old.record
    new = run_experiment(experiment, call.execution, call.supplied, call.listener, None, expected)
    after = with_metrics(new, sort=None if update else before.sort)
    if update:
        _accept(new, old)
        if before.data.difference(after.data):
            before = replace(after, trials=[])
    slowdowns, notes = stored_slowdowns(before, after, gate.max_slowdown), list[str]()
    if commit:
        keys: dict[str, Key] = {}
        for trial in (trial for trial in after.trials if trial.ok):
            keys.setdefault(trial.model, fitted_key(trial.key))
        slowdowns, notes = time_against(
            commit, experiment, [*keys.values()], gate.max_slowdown, call.listener
        )

    def reseed(keys: list[Key]) -> dict[Key, list[Score]]:
        labels = [key[0] for key in keys]
        refit = Refit.of(after, experiment, labels, call.supplied, call.execution, call.listener)
        return reseeded_scores(refit, keys)

    gate_speed = bool(commit) or gate.gate == "speed"
    found = compare_records(
        before, after, gate.max_drop, slowdowns, gate_speed, None if update else reseed
    )
    return Verdict(replace(found, notes=found.notes + notes), Run(new, call.supplied))


def assert_no_regression(
    base: RunLike, against: str | None = None, **options: Unpack[CheckOptions]
) -> None:
    """`check` for a test suite: raises AssertionError, with the table, on a regression."""
    __tracebackhide__ = True
    verdict = check(base, against, False, **options)
    if verdict.regressed:
        raise AssertionError(repr(verdict))


def _accept(new: Stored, old: Stored) -> None:
    if broken := [trial for trial in new.record.trials if trial.broke]:
        raise InputError(
            f"the baseline is kept, because {broken[0].name} did not finish: {broken[0].note}"
        )
    beside = [name for name in (PREDICTIONS, CURVES) if old.has_predictions]
    pairs = [(new.path.with_name(name), old.path.with_name(name)) for name in beside]
    for source, destination in [*pairs, (new.path, old.path)]:
        if source.exists():
            with replacing(destination) as draft:
                shutil.copyfile(source, draft)
