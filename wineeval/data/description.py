"""What a run says about its data before it fits anything."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.wording import counted, listed


def describe(data: Dataset) -> list[str]:
    target, columns = data.target, data.schema.columns
    task = f"{target.kind} {target.name!r}"
    if target.kind == "classify":
        sizes = zip(target.classes, np.bincount(data.y), strict=True)
        task += f", {target.n_classes} classes: {listed((f'{c} ({n:,})' for c, n in sizes), 8)}"
        if target.positive is not None:
            task += f"; the positive class is {target.classes[target.positive]}"
    else:
        task += f", from {data.y.min():g} to {data.y.max():g}"
    notes = [
        f"{data.name}: {counted(len(data.y), 'row')}, {counted(len(columns), 'feature')}",
        task,
    ]
    if data.in_test_table.any():
        notes[0] += f"; {data.in_test_table.sum():,} of the rows are the test table's"
    if data.left_out:
        notes.append(f"left out: {'; '.join(_by_reason(data.left_out))}")
    notes += data.notes
    return notes


def _by_reason(left_out: dict[str, str]) -> Iterable[str]:
    names = defaultdict(list)
    for name, reason in left_out.items():
        names[reason].append(name)
    return (f"{listed(found)} ({reason})" for reason, found in names.items())
