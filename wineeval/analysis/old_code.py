"""The verdict where an earlier commit's code has been run on today's data."""

from dataclasses import replace

from wineeval.analysis.changes import TableChange, environment_changes, obstacle
from wineeval.analysis.drift import Reseed
from wineeval.analysis.gate import compare_records
from wineeval.analysis.verdicts import Comparison
from wineeval.errors import InputError
from wineeval.experiment import Gate
from wineeval.store.record import Record
from wineeval.wording import listed


def compare_with_old_code(
    baseline: Record,
    old: Record,
    new: Record,
    commit: str,
    limits: Gate,
    reseed: Reseed | None,
    among: int,
) -> Comparison:
    """A trial fails against the old code, or against the baseline where other data cannot be why.

    Both versions of the code get today's settings, so only the baseline shows what those cost.
    """
    if why := obstacle(old, new.data, new.experiment):
        raise InputError(f"--against: the code at {commit} read the table otherwise: {why}")
    change = TableChange.between(baseline.data, new.data)
    recipes = {trial.id: trial.recipe for trial in baseline.trials}
    reset = {t.name for t in new.trials if recipes.get(t.id, t.recipe) != t.recipe}
    found = compare_records(old, new, limits, reseed, among)
    stored = compare_records(baseline, new, limits, reseed if reset or not change else None, among)
    judgements, by_data = {each.trial: each for each in found.judgements}, []
    for each in stored.judgements:
        own = judgements.get(each.trial)
        if own and (own.fails or not each.fails):
            continue
        if own and change and each.losses and each.trial not in reset:
            by_data.append(f"{each.trial} ({each.losses[0].told(stored.titles)})")
        else:
            note = "; ".join(filter(None, ["against the baseline", each.note]))
            judgements[each.trial] = replace(each, note=note)
    account = [f"The data changed since the baseline: {change}."] if change else []
    account += [f"The code at {commit} and today's both ran on today's data.", *found.account[1:]]
    if by_data:
        account.append(f"Both versions score below the baseline in {listed(by_data)}.")
    is_code = "code" in found.changed or reset or (not change and "code" in stored.changed)
    return replace(
        found,
        titles=found.titles | stored.titles,
        judgements=list(judgements.values()),
        notes=[
            *dict.fromkeys(found.notes + environment_changes(baseline.provenance, new.provenance))
        ],
        changed=("code",) * bool(is_code) + ("data",) * bool(change),
        account=account,
    )
