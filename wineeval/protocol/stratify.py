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
    weights = (1 / np.maximum(totals, 1)).tolist()
    quotas = _quotas(totals, shares, seed + 2)
    held = [[0] * len(totals) for _ in shares]
    filled = [0] * len(shares)
    part_of = np.empty(len(sizes), np.int64)
    for packet in np.argsort(-sizes * jitter, kind="stable").tolist():
        costs = []
        for part, share in enumerate(shares):
            crowding = 0.0
            for stratum, count in contents[packet]:
                fullness = (held[part][stratum] + count / 2) / quotas[part][stratum]
                crowding += weights[stratum] * count * fullness
            costs.append((crowding, filled[part] / share, part))
        part_of[packet] = part = min(costs)[2]
        for stratum, count in contents[packet]:
            held[part][stratum] += count
            filled[part] += count
    return part_of[packets]


def _quotas(totals: Ints, shares: Sequence[float], seed: int) -> list[list[float]]:
    """[part][stratum]: the rows due. Unequal shares are rounded with a carry from stratum to
    stratum, or many small strata would all round the same way."""
    due = np.outer(shares, totals)
    if min(shares) < max(shares):
        order = shuffled(len(totals), seed)
        running = np.floor(np.outer(np.cumsum(shares), np.cumsum(totals[order])) + 0.5)
        due[:, order] = np.diff(np.diff(running, axis=0, prepend=0), axis=1, prepend=0)
    return np.maximum(due, 0.25).tolist()


def _packets(strata: Ints, groups: Ints, totals: Ints, fineness: int, seed: int) -> Ints:
    """Each row's packet: a random 1/fineness of the groups that a stratum has left.

    A group counts under its rarest stratum. A large one is a packet of its own.
    """
    sizes = np.bincount(groups)
    by_rarity = np.argsort(np.argsort(totals, kind="stable"))
    rarest = np.full(len(sizes), len(totals))
    np.minimum.at(rarest, groups, by_rarity[strata])
    large = (sizes > 1) & (sizes * 10 * fineness > np.bincount(rarest, sizes)[rarest])
    order = shuffled(len(sizes), seed)
    order = order[~large[order]]
    order = order[np.argsort(rarest[order].astype(np.min_scalar_type(len(totals))), kind="stable")]
    stratum = rarest[order]
    remaining = np.cumsum(np.bincount(stratum))[stratum] - np.arange(len(order))
    marks = [1]
    while marks[-1] < len(order):
        marks.append(marks[-1] + max(1, marks[-1] // fineness))
    packet_of = -1 - np.arange(len(sizes))
    packet_of[order] = stratum * len(marks) + np.searchsorted(marks, remaining)
    return pd.factorize(packet_of)[0][groups]
