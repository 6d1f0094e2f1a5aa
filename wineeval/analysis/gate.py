"""The verdict on two runs: did quality drop in any metric, and did anything get slower?"""

import math
from collections import defaultdict
from dataclasses import replace

from wineeval.analysis.changes import TableChange, code_changes, environment_changes, obstacle
from wineeval.analysis.drift import Drift, Group, Reseed, drifts, negligible
from wineeval.analysis.slowdown import Slowdown
from wineeval.analysis.verdicts import Comparison, Judgement, Loss
from wineeval.errors import InputError
from wineeval.experiment import Gate
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import Record
from wineeval.store.trial import Trial
from wineeval.wording import counted, figure

_ANY_LOSS = Gate()


def require_comparable(base: Record, new: Record) -> None:
    if difference := obstacle(base, new.data, new.experiment):
        raise InputError(f"not comparable: {difference}")


def compare_records(
    base: Record,
    new: Record,
    limits: Gate = _ANY_LOSS,
    reseed: Reseed | None = None,
    among: int = 1,
) -> Comparison:
    """Of quality. Both must hold `base.sort`. Between runs that are not comparable, which only an
    update has, chance cannot be measured and every loss counts. This table is one `among` so many
    that one verdict covers."""
    olds, news = ({trial.id: trial for trial in record.trials} for record in (base, new))
    titles, unrelated = _watched(base, new, limits), obstacle(base, new.data, new.experiment)
    groups = {name: _groups(olds, news, name) for name in titles}
    found: dict[tuple[str, Group], Drift]
    if unrelated or limits.max_drop is not None:
        found = {
            (name, (key,)): _fixed(base, name, olds[key], news[key], limits.max_drop)
            for name in titles
            for key, *others in groups[name]
            if not others
        }
    else:
        found = drifts(base, new, groups, reseed, among)
    by_trial: dict[TrialId, dict[str, list[Drift]]] = defaultdict(lambda: defaultdict(list))
    for (name, group), drift in found.items():
        for key in group:
            by_trial[key][name].append(drift)
    judgements = [
        _judged(olds[key], news[key], titles, by_trial[key])
        if key in olds and key in news and olds[key].ok and news[key].ok
        else _by_status(olds.get(key), news.get(key), base.sort)
        for key in olds | news
    ]
    notes = environment_changes(base.provenance, new.provenance)
    if any(each.is_doubtful for each in found.values()) and not any(j.fails for j in judgements):
        notes.append(
            "A loss within the limit may be real. `check` settles that, for models it can reseed."
        )
    changed, account = _what_changed(base, new, unrelated)
    return Comparison(titles, judgements, notes, new.data.decisions, changed, account)


def with_speeds(
    found: Comparison, new: Record, slowdowns: dict[str, Slowdown], gates: bool
) -> Comparison:
    """`slowdowns` are by model label."""
    by_name = {trial.name: slowdowns.get(trial.id.model) for trial in new.trials if trial.ok}
    judgements = [each.with_speed(by_name.get(each.trial), gates) for each in found.judgements]
    unasked = ["Times are judged only with --gate speed or --against."]
    notes = found.notes + (unasked if slowdowns and not gates else [])
    return replace(found, judgements=judgements, notes=notes)


def _watched(base: Record, new: Record, limits: Gate) -> dict[str, str]:
    """A fixed limit means the same only in scores whose best is 1."""
    names = [] if limits.metric else [name for name in base.metrics if name in new.metrics]
    if limits.max_drop is not None:
        names = [
            n for n in names if base.metrics[n].highest == base.metrics[base.sort].highest == 1
        ]
    return {name: base.metrics[name].title for name in (base.sort, *names)}


def _value(trial: Trial | None, metric: str) -> float:
    return trial.scores[metric].value if trial and metric in trial.scores else math.nan


def _groups(olds: dict[TrialId, Trial], news: dict[TrialId, Trial], metric: str) -> list[Group]:
    """Each trial that has the score in both runs, and then each model's several."""
    by_model: dict[str, list[TrialId]] = defaultdict(list)
    for key, old in olds.items():
        if not math.isnan(_value(old, metric) + _value(news.get(key), metric)):
            by_model[key.model].append(key)
    singles: list[Group] = [(key,) for keys in by_model.values() for key in keys]
    return singles + [tuple(keys) for keys in by_model.values() if len(keys) > 1]


def _fixed(base: Record, metric: str, old: Trial, new: Trial, limit: float | None) -> Drift:
    limit = negligible(base, metric, _value(old, metric)) if limit is None else limit
    gain = base.metrics[metric].sign * (_value(new, metric) - _value(old, metric))
    return Drift(0.0 if old.digest == new.digest else gain, limit, limit)


def _judged(
    old: Trial, new: Trial, titles: dict[str, str], found: dict[str, list[Drift]]
) -> Judgement:
    """`found` holds each metric's drift for this trial, and then for its model's mean."""
    identical, losses, rows = old.digest == new.digest, [], []
    for name in titles:
        before, after = _value(old, name), _value(new, name)
        row = Judgement(old.name, "same", False, before, after, identical=identical, metric=name)
        if name in found:
            row = _by_drift(row, found[name][0], found[name][-1])
        elif not identical and math.isnan(before) != math.isnan(after):
            lost = math.isnan(after)
            row = replace(row, verdict="worse" if lost else "better", fails=lost, note=new.note)
        if row.fails or (name in found and found[name][0].is_doubtful):
            losses.append(Loss(name, before, after, row.fails))
        rows.append(row)
    shown = next((row for row in rows if row.fails), rows[0])
    notes = [shown.note, "settings changed" if old.recipe != new.recipe else ""]
    if others := [loss for loss in losses if loss.counts and loss.metric != shown.metric]:
        notes.append("also " + ", ".join(loss.told(titles) for loss in others))
    return replace(shown, note="; ".join(filter(None, notes)), losses=tuple(losses))


def _by_drift(row: Judgement, own: Drift, model: Drift) -> Judgement:
    verdict, notes = "worse" if own.is_loss else "better" if own.gain > own.limit else "same", []
    if own.seeds > 1:
        way = "worse" if own.gain < 0 else "better"
        notes.append(f"over {own.seeds} seeds it is {figure(abs(own.gain))} {way}")
    if model.is_loss and own.gain < 0 and not own.is_loss:
        verdict, mean = "worse", "mean" if model.seeds == 1 else f"mean over {model.seeds} seeds"
        notes.append(
            f"the model's {mean} is {figure(-model.gain)} worse, past {figure(model.limit)}"
        )
    fails = verdict == "worse"
    return replace(row, verdict=verdict, fails=fails, limit=own.limit, note="; ".join(notes))


def _by_status(old: Trial | None, new: Trial | None, metric: str) -> Judgement:
    """For a trial that did not finish in both runs."""
    either = old or new
    assert either is not None
    if old is None or new is None:
        verdict = "new" if old is None else "missing"
    elif old.ok == new.ok or old.was_spared or new.was_spared:
        verdict = "same"
    else:
        verdict = "worse" if old.ok else "better"
    if old and new and old.was_spared and new.broke:
        verdict = "worse"
    fails = verdict == "worse" or (verdict == "missing" and either.ok)
    before, after = _value(old, metric), _value(new, metric)
    note = f"{new.status}: {new.note}" if new and not new.ok else ""
    return Judgement(either.name, verdict, fails, before, after, note=note, metric=metric)


def _what_changed(
    base: Record, new: Record, unrelated: str | None
) -> tuple[tuple[str, ...], list[str]]:
    """On one table the predictions tell whether the code changed. On another, only its signs do."""
    signs = "; ".join(code_changes(base, new))
    if unrelated or (change := TableChange.between(base.data, new.data)):
        data = (
            f"These runs are not comparable: {unrelated}"
            if unrelated
            else f"The data changed: {change}"
        )
        unseen = "No change was seen in the models' source, settings or libraries."
        code = f"The code changed too: {signs}." if signs else unseen
        return ("code", "data") if signs else ("data",), [f"{data}.", code]
    digests = {trial.id: trial.digest for trial in base.trials if trial.ok}
    moved = [t.digest != digests[t.id] for t in new.trials if t.ok and t.id in digests]
    account = ["The data is the same.", *([f"The code changed: {signs}."] if signs else [])]
    if any(moved):
        account.append(f"Predictions changed in {sum(moved)} of {counted(len(moved), 'trial')}.")
    elif moved:
        account.append("No prediction changed.")
    return ("code",) if signs or any(moved) else (), account
