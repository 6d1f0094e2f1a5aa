"""The verdict on two runs: did quality drop, and did anything get slower?"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import pandas as pd

from wineeval.analysis.drift import Drift, Reseed, drifts
from wineeval.analysis.leaderboard import with_decisions
from wineeval.analysis.slowdown import Slowdown
from wineeval.errors import InputError
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import Record
from wineeval.store.trial import Trial
from wineeval.wording import counted, figure

_PROTOCOL = ("folds", "repeats", "holdout", "seed", "copies", "group", "time")


@dataclass(frozen=True)
class Judgement:
    """`verdict` is same, better, worse, slower, missing or new. `limit` is the change that noise
    or `max_drop` allows, and `slowdown` the new time over the old."""

    trial: str
    verdict: str
    fails: bool = False
    base: float = math.nan
    new: float = math.nan
    limit: float = math.nan
    identical: bool = False
    slowdown: float = math.nan
    note: str = ""


@dataclass(frozen=True)
class Comparison:
    """`measure` names what `base` and `new` hold in each judgement."""

    measure: str
    judgements: list[Judgement]
    notes: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)

    @property
    def regressed(self) -> bool:
        return any(judgement.fails for judgement in self.judgements)

    def frame(self) -> pd.DataFrame:
        """One row for each trial."""
        frame = pd.DataFrame(map(vars, self.judgements))
        frame.insert(5, "change", frame["new"] - frame["base"])
        return with_decisions(frame, self.decisions)


def require_comparable(base: Record, new: Record) -> None:
    if difference := base.data.difference(new.data):
        raise InputError(f"not comparable: {difference}{_protocol_changes(base, new)}")


def compare_records(
    base: Record,
    new: Record,
    max_drop: float | None = None,
    slowdowns: dict[str, Slowdown] | None = None,
    gate_speed: bool = False,
    reseed: Reseed | None = None,
) -> Comparison:
    """Judged by `base.sort`, which both must hold. `slowdowns` are by model label."""
    require_comparable(base, new)
    olds, news = ({trial.id: trial for trial in record.trials} for record in (base, new))
    name, metric = base.sort, base.metrics[base.sort]

    def is_scored(trial: Trial | None) -> bool:
        return trial is not None and trial.ok and not math.isnan(trial.scores[name].value)

    by_model: dict[str, list[TrialId]] = defaultdict(list)
    for key in olds:
        if is_scored(olds[key]) and is_scored(news.get(key)):
            by_model[key.model].append(key)
    singles = [(key,) for keys in by_model.values() for key in keys]
    groups = singles + [tuple(keys) for keys in by_model.values() if len(keys) > 1]
    found = drifts(base, new, groups, reseed if max_drop is None else None)
    if max_drop is not None:
        found = {group: Drift(each.gain, max_drop, max_drop) for group, each in found.items()}

    judgements = {
        key: _unpaired(olds.get(key), news.get(key), name, is_scored) for key in olds | news
    }
    for label, keys in by_model.items():
        for key in keys:
            verdict, notes = _by_quality(found[key,], found[tuple(keys)])
            if olds[key].recipe != news[key].recipe:
                notes.append("settings changed")
            judged = replace(
                judgements[key],
                verdict=verdict,
                fails=verdict == "worse",
                limit=found[key,].limit,
                identical=olds[key].digest == news[key].digest,
                note="; ".join(notes),
            )
            judgements[key] = with_speed(judged, (slowdowns or {}).get(label), gate_speed)
    paired = [judgements[key] for keys in by_model.values() for key in keys]
    changed = sum(not judgement.identical for judgement in paired)
    summary = f"Predictions changed in {changed} of {counted(len(paired), 'trial')}."
    summary = summary if changed else "No prediction changed."
    notes = [summary, *environment_changes(base.provenance, new.provenance)]
    if any(each.is_doubtful for each in found.values()) and not any(j.fails for j in paired):
        notes.append(
            "A loss within the limit may be real. `check` settles that, for models it can reseed."
        )
    if slowdowns and not gate_speed:
        notes.append("Times are judged only with --gate speed or --against.")
    return Comparison(metric.title, list(judgements.values()), notes, new.data.decisions)


def with_speed(judged: Judgement, slowdown: Slowdown | None, gates: bool) -> Judgement:
    """Unasked, times are shown and not judged: stored ones vary with whatever else was running."""
    if slowdown is None:
        return judged
    judged = replace(judged, slowdown=slowdown.ratio)
    if gates and slowdown.is_real and judged.verdict != "worse":
        return replace(judged, verdict="slower", fails=True)
    return judged


def environment_changes(
    base: dict[str, dict[str, str]], new: dict[str, dict[str, str]]
) -> list[str]:
    lines = []
    for part, title in (("versions", "Versions changed"), ("hardware", "Hardware changed")):
        before, after = base.get(part, {}), new.get(part, {})
        if changes := _changes(
            (k, before.get(k, "none"), after.get(k, "none")) for k in before | after
        ):
            lines.append(f"{title}: {changes}.")
    return lines


def _by_quality(own: Drift, model: Drift) -> tuple[str, list[str]]:
    """A trial's verdict, from its own change and its model's, and what needs explaining."""
    notes = []
    if own.seeds > 1:
        way = "worse" if own.gain < 0 else "better"
        notes.append(f"over {own.seeds} seeds it is {figure(abs(own.gain))} {way}")
    if model.is_loss and own.gain < 0 and not own.is_loss:
        mean = "mean" if model.seeds == 1 else f"mean over {model.seeds} seeds"
        notes.append(
            f"the model's {mean} is {figure(-model.gain)} worse, past {figure(model.limit)}"
        )
        return "worse", notes
    return "worse" if own.is_loss else "better" if own.gain > own.limit else "same", notes


def _changes(triples: Iterable[tuple[str, object, object]]) -> str:
    return ", ".join(f"{name} {old} -> {new}" for name, old, new in triples if old != new)


def _protocol_changes(base: Record, new: Record) -> str:
    before, after = vars(base.experiment), vars(new.experiment)
    changes = _changes((f"--{name}", before[name], after[name]) for name in _PROTOCOL)
    return f" ({changes})" if changes else ""


def _unpaired(
    old: Trial | None, new: Trial | None, metric: str, is_scored: Callable[[Trial | None], bool]
) -> Judgement:
    """The judgement as far as statuses settle it."""
    either = old or new
    assert either is not None
    before, after = (t.scores[metric].value if t and t.ok else math.nan for t in (old, new))
    note = f"{new.status}: {new.note}" if new and not new.ok else ""
    if old is None or new is None:
        verdict = "new" if old is None else "missing"
    elif is_scored(old) == is_scored(new):
        verdict = "same"
    else:
        verdict = "worse" if is_scored(old) else "better"
    fails = verdict == "worse" or (verdict == "missing" and either.ok)
    return Judgement(either.name, verdict, fails, before, after, note=note)
