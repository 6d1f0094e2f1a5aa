"""The dataset, with what would leak across folds settled."""

from dataclasses import replace

import numpy as np

from wineeval.data.copies import first_of_each, identical_rows
from wineeval.data.dataset import Dataset, Frames, load_dataset
from wineeval.data.leaks import giveaways
from wineeval.experiment import Question
from wineeval.protocol.copy_rule import settle_copies
from wineeval.wording import listed


def honest_dataset(question: Question, frames: Frames | None = None) -> Dataset:
    data = settle_copies(load_dataset(question, frames), question.copies)
    rows = (
        first_of_each(identical_rows(data.x)) if data.copies == "group" else np.arange(len(data.y))
    )
    if leaks := giveaways(data.x, data.y, data.target, rows):
        names = listed(repr(data.schema.names[index]) for index in leaks)
        warning = f"WARNING: {names} alone gives the target away; if it is a leak, --drop it"
        return replace(data, notes=(*data.notes, warning))
    return data
