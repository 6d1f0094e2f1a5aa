"""What changed between two runs: the table, the code, or what makes them incomparable."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from wineeval.data.sketch import RELATIVE_ERROR, differing_rows
from wineeval.experiment import Experiment
from wineeval.options import flag
from wineeval.store.record import DataSummary, Record
from wineeval.wording import counted, listed

# Of the larger table's rows. With fewer in common it is another table.
LEAST_SHARED = 0.5
_PROTOCOL = ("folds", "repeats", "holdout", "seed", "copies", "group", "time", "sample_weight")


@dataclass(frozen=True)
class TableChange:
    """`differing` estimates the rows that only one side has; an edited row counts twice."""

    before: int
    after: int
    differing: int
    columns_moved: bool

    @classmethod
    def between(cls, old: DataSummary, new: DataSummary) -> TableChange | None:
        """None for the same table. Without a sketch, no row is known to be shared."""
        if old.fingerprint == new.fingerprint:
            return None
        most = old.rows + new.rows
        differing = differing_rows(old.sketch, new.sketch) if old.sketch and new.sketch else most
        differing = min(most, max(differing, abs(new.rows - old.rows)))
        return cls(old.rows, new.rows, differing, old.features != new.features)

    @property
    def replaced(self) -> int:
        """Rows that left while others came, or 0 where the estimate's error would explain it."""
        growth = abs(self.after - self.before)
        beyond = self.differing - growth
        return round(beyond / 2) if beyond > 3 * RELATIVE_ERROR * growth else 0

    @property
    def shared(self) -> float:
        sizes = self.before, self.after
        return (min(sizes) - self.replaced) / max(sizes)

    @property
    def turnover(self) -> float:
        """The variance that other rows give a difference of scores, over one score's variance."""
        return self.differing / min(self.before, self.after)

    def __str__(self) -> str:
        growth, parts = self.after - self.before, []
        if growth:
            way = "added" if growth > 0 else "removed"
            parts.append(f"{counted(abs(growth), 'row')} {way} (now {self.after:,})")
        if self.replaced:
            parts.append(f"about {counted(self.replaced, 'row')} replaced or edited")
        if self.columns_moved:
            parts.append("the columns in another order")
        return ", ".join(parts) or "the same rows, in another order or slightly altered"


def obstacle(base: Record, data: DataSummary, experiment: Experiment) -> str | None:
    """Why scores on this data, by this experiment, cannot be judged against the base's."""
    old, change = base.data, TableChange.between(base.data, data)
    options = _changes(
        (flag(name), getattr(base.experiment, name), getattr(experiment, name))
        for name in _PROTOCOL
    )
    why = f" ({options})" if options else ""
    if change is None or old.target != data.target or set(old.features) != set(data.features):
        aligned = old if change is None else replace(old, features=sorted(old.features))
        now = data if change is None else replace(data, features=sorted(data.features))
        return difference + why if (difference := aligned.difference(now)) else None
    sizes = f"{old.name} with {old.rows:,} rows against {data.name} with {data.rows:,}"
    if not (old.sketch and data.sketch):
        return (
            f"the data differ: {sizes}, and a run stored by an earlier wineeval cannot tell how "
            "many rows they share"
        )
    if change.shared < LEAST_SHARED:
        return f"the data differ: {sizes}, and they share under half of their rows"
    found = _changes([("split", old.split, data.split), ("group", old.group, data.group)])
    return f"the folds differ ({options or found})" if options or found else None


def code_changes(base: Record, new: Record) -> list[str]:
    """The signs of other code that do not depend on the data, as phrases."""
    recipes = {trial.id: trial.recipe for trial in base.trials}
    before, after = (record.provenance.get("sources", {}) for record in (base, new))
    versions = [record.provenance.get("versions", {}) for record in (base, new)]
    found = {
        "the source": [name for name in after if before.get(name, after[name]) != after[name]],
        "the settings": [t.id.model for t in new.trials if recipes.get(t.id, t.recipe) != t.recipe],
        "the version": [
            name for name, now in versions[1].items() if versions[0].get(name, now) != now
        ],
    }
    return [f"{what} of {listed(dict.fromkeys(names))}" for what, names in found.items() if names]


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


def _changes(triples: Iterable[tuple[str, object, object]]) -> str:
    return ", ".join(f"{name} {old} -> {new}" for name, old, new in triples if old != new)
