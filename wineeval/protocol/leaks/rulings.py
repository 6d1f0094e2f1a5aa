"""What is done about each suspect that matters: take the safe way, say so, or stop and ask."""

from dataclasses import replace
from shlex import quote

import numpy as np
import pandas as pd

from wineeval.data.copies import first_of_each
from wineeval.data.dataset import Dataset, Frames, dataset_and_rows, load_dataset
from wineeval.data.tables import open_table
from wineeval.errors import InputError
from wineeval.experiment import Question
from wineeval.protocol.copy_rule import Copies, find_copies, keep_copies
from wineeval.protocol.leaks.entities import Entity, find_entity
from wineeval.protocol.leaks.giveaways import Giveaway, damning, find_giveaways, probe_giveaways
from wineeval.protocol.leaks.timeline import Timeline, find_timeline, span_the_time
from wineeval.protocol.probe import FEWEST_ROWS, without
from wineeval.wording import listed

# A test table with fewer suspect rows than this cannot be flattered by much.
FEW_TEST_ROWS = 0.05


def honest_dataset(question: Question, frames: Frames | None = None) -> Dataset:
    """The dataset with its groups, time and copies settled, and `decisions` that say how.

    Raises InputError where a suspect matters and the table cannot tell what is right.
    """
    frames = frames or {}
    table = open_table(question.data, frames.get("data"), question)
    data, frame = dataset_and_rows(question, frames, table)
    copies = find_copies(data, question.copies)
    entity = _entity_of_copies(data, frame, copies) if copies.hidden else None
    # Copies would make every column look like an entity, or like the answer.
    rows = np.arange(len(data.y)) if entity else first_of_each(copies.sets)
    decisions: list[str] = []
    if len(rows) >= FEWEST_ROWS:
        distinct = data if len(rows) == len(data.y) else data.only(rows)
        frame = frame.iloc[rows]
        entity = entity or find_entity(distinct, frame)
        timeline = find_timeline(distinct, frame, entity) if data.time is None else None
        settled = _rule_on_rows(question, distinct, entity, timeline, decisions)
        if settled != question:
            data = load_dataset(settled, frames, table)
            copies = find_copies(data, question.copies)
        if not copies.doubt:
            _rule_on_columns(question, _apart_from(distinct, entity, timeline), decisions)
    return keep_copies(replace(data, decisions=tuple(decisions)), copies, question.copies)


def _entity_of_copies(data: Dataset, frame: pd.DataFrame, copies: Copies) -> Entity | None:
    """Rows that differ in a few columns only are better told as visits, where an id says so."""
    entity = find_entity(data, frame)
    is_theirs = entity and entity.is_id and entity.codes.max() >= 0.95 * copies.sets.max()
    return entity if entity and is_theirs and not entity.is_fair else None


def _rule_on_rows(
    question: Question,
    data: Dataset,
    entity: Entity | None,
    timeline: Timeline | None,
    decisions: list[str],
) -> Question:
    """The question, with the group and the time that the table calls for."""
    time = data.time
    if timeline and not timeline.may_be_a_trait and question.time != "none":
        time = timeline.moments
    # In a panel no row is both earlier and of another entity, so only one can be honoured.
    is_panel = entity is not None and time is not None and span_the_time(entity.codes, time)
    if entity and is_panel and not entity.owns_target:
        if timeline and entity.is_being and question.group is None and question.test is None:
            raise _new_or_later(entity, timeline)
        entity = replace(entity, is_fair=True)
    if entity:
        question = _rule_on_entity(question, data, entity, decisions)
        if question.group == entity.name:
            data = replace(data, groups=entity.codes)
    if timeline:
        question = _rule_on_time(question, data, timeline, decisions)
    taken = [
        question.group,
        *(timeline.names if timeline and question.time == timeline.name else ()),
    ]
    if all(name in taken for name in data.schema.names):
        question = replace(question, features=tuple(data.schema.names))
    return question


def _new_or_later(entity: Entity, timeline: Timeline) -> InputError:
    return InputError(
        f"each {entity.name!r} is followed through {timeline.name!r}: "
        f"{entity.scores.told('on shuffled folds', 'grouped')}, and "
        f"{timeline.scores.honoured:z.2f} on later rows. Give --group {quote(entity.name)} to "
        f"score new ones, or --time {quote(timeline.name)} to score the future of these"
    )


def _rule_on_entity(
    question: Question, data: Dataset, entity: Entity, decisions: list[str]
) -> Question:
    name, flag = repr(entity.name), f"--group {quote(entity.name)}"
    tested = data.in_test_table
    if tested.any():
        known = np.isin(entity.codes[tested], entity.codes[~tested]).mean()
        if known < FEW_TEST_ROWS:
            return question
    scores = entity.scores.told("with them split", "grouped")
    found = f"rows that share a value of {name} are alike: {scores}"
    if entity.is_fair or question.group == "none":
        decisions.append(
            f"the scores hold only for values of {name} that the table has, as {found}; "
            f"{flag} scores new ones"
        )
        return question
    if tested.any() or (data.time is not None and span_the_time(entity.codes, data.time)):
        where, remedy = ("the test table", f"a test table of new values, or {flag},")
        if not tested.any():
            where, remedy = "later rows", f"{flag} in place of --time"
        raise InputError(
            f"{found}, and its values come back in {where}. Give {remedy} to score new ones, or "
            "--group none if new rows will have these same values"
        )
    decisions.append(f"the folds are grouped by {name}, as {found}; --group none splits them")
    if not entity.is_id and entity.name in data.schema.names:
        question = replace(question, features=(*(question.features or ["*"]), entity.name))
    return replace(question, group=entity.name)


def _rule_on_time(
    question: Question, data: Dataset, timeline: Timeline, decisions: list[str]
) -> Question:
    name, flag = repr(timeline.name), f"--time {quote(timeline.name)}"
    tested, time = data.in_test_table, timeline.moments
    if tested.any():
        latest = np.nanmax(time[~tested], initial=-np.inf)
        if (time[tested] < latest).mean() < FEW_TEST_ROWS:
            return question
    scores = timeline.scores.told("on shuffled folds", "on later rows")
    found = f"the target drifts with {name}: {scores}"
    if question.time == "none" or timeline.may_be_a_trait or span_the_time(data.groups, time):
        decisions.append(
            f"the scores hold only within the table's own period, as {found}; "
            f"{flag} scores the future"
        )
        return question
    if tested.any():
        raise InputError(
            f"{found}, and the test table is not later than the training rows. Give {flag} and a "
            "later test table to score the future, or --time none to score the same period"
        )
    if not timeline.is_clock:
        raise InputError(
            f"{found}. Give {flag} if that is when each row was observed and you will predict "
            "later ones, or --time none if it is an ordinary feature"
        )
    decisions.append(f"the folds go forward in time, as {found}; --time none shuffles them")
    return replace(question, time=timeline.name)


def _apart_from(data: Dataset, entity: Entity | None, timeline: Timeline | None) -> Dataset:
    """Without what the entity and the time tell of the target, which has had its ruling."""
    if entity and not entity.is_fair:
        data = without(replace(data, groups=entity.codes), [entity.name])
    return without(data, timeline.names) if timeline else data


def _rule_on_columns(question: Question, data: Dataset, decisions: list[str]) -> None:
    """Suspects are taken out together, or each would cover for the others."""
    found = find_giveaways(data)
    if not found or not (scores := probe_giveaways(data, found)).differ:
        return
    kept = set(question.features)
    unanswered = [each for each in damning(data, found, scores) if kept.isdisjoint(each.names)]
    names = _names(found)
    it = "it" if len(names) == 1 else "them"
    evidence = (
        f"{listed((each.finding for each in found), 3)}: {scores.told(f'with {it}', 'without')}"
    )
    if unanswered and len(data.schema.names) > 1:
        suspects = _names(unanswered)
        drop = quote(",".join([*question.drop, *suspects]))
        keep = quote(",".join([*(question.features or ["*"]), *suspects]))
        raise InputError(
            f"{evidence}. Give --drop {drop} if that is not known until the target is, or "
            f"--features {keep} to keep {'it' if len(suspects) == 1 else 'them'}"
        )
    decisions.append(
        f"{evidence}; the scores hold only if {'it is' if len(names) == 1 else 'they are'} known "
        f"before the target, and --drop leaves {it} out"
    )


def _names(giveaways: list[Giveaway]) -> list[str]:
    return list(dict.fromkeys(name for each in giveaways for name in each.names))
