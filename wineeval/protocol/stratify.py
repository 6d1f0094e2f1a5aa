"""Dealing whole groups into parts, so that each part gets its share of every stratum."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from wineeval.data.schema import Ints
from wineeval.data.shuffle import shuffled


def deal(strata: Ints, groups: Ints, shares: Sequence[float], seed: int) -> Ints:
    """The part of each row. With equal shares and enough groups, no part is empty.

    A greedy pass places packets of groups, large ones first. Packets shrink geometrically down
    to single groups, so the pass is short on any table and still ends on an even count.
    """
    groups = pd.factorize(groups)[0]
    totals = np.bincount(strata)
    packets = _packets(strata, groups, totals, round(2 / min(shares)), seed)
    cells, counts = np.unique(packets * len(totals) + strata, return_counts=True)
    starts = np.searchsorted(cells, np.arange(packets.max() + 2) * len(totals)).tolist()
    pairs = list(zip((cells % len(totals)).tolist(), counts.tolist(), strict=True))
    contents = [pairs[start:end] for start, end in pairwise(starts)]

    sizes = np.bincount(packets)
    # Jitter, so that a few groups of distinct sizes fall differently in each repeat.
    jitter = 1 + shuffled(len(sizes), seed + 1) / (2 * len(sizes))
    weights = (1 / np.maximum(totals, 1) ** 2).tolist()
    held = [[0] * len(totals) for _ in shares]
    filled = [0] * len(shares)
    part_of = np.empty(len(sizes), np.int64)
    for packet in np.argsort(-sizes * jitter, kind="stable").tolist():
        costs = []
        for part, share in enumerate(shares):
            crowding = 0.0
            for stratum, count in contents[packet]:
                crowding += weights[stratum] * count * (held[part][stratum] + count / 2)
            costs.append((crowding / share, filled[part] / share, part))
        part_of[packet] = part = min(costs)[2]
        for stratum, count in contents[packet]:
            held[part][stratum] += count
            filled[part] += count
    return part_of[packets]


def _packets(strata: Ints, groups: Ints, totals: Ints, fineness: int, seed: int) -> Ints:
    """Each row's packet: groups of one stratum that hold 1/fineness of its remaining rows."""
    sizes = np.bincount(groups)
    by_rarity = np.argsort(np.argsort(totals, kind="stable"))
    rarest = np.full(len(sizes), len(totals))
    np.minimum.at(rarest, groups, by_rarity[strata])
    order = shuffled(len(sizes), seed)
    order = order[np.lexsort((-sizes[order], rarest[order]))]
    placed = np.cumsum(sizes[order])
    ends = placed[np.searchsorted(rarest[order], rarest[order], side="right") - 1]
    remaining = ends - placed + sizes[order]
    marks = [1]
    while marks[-1] < len(groups):
        marks.append(marks[-1] + max(1, marks[-1] // fineness))
    packet_of = np.empty(len(sizes), np.int64)
    packet_of[order] = pd.factorize(rarest[order] * len(marks) + np.searchsorted(marks, remaining))[
        0
    ]
    return packet_of[groups]
