"""Tables with one known leak each, and what the probe makes of a table."""

import numpy as np
import pandas as pd

from tests.protocol.tables import posed
from wineeval.errors import InputError
from wineeval.protocol.leaks import honest_dataset


def settled(table, **options):
    return honest_dataset(*posed(table, **options))


def stop(table, **options):
    """The message with which the run stops."""
    try:
        data = settled(table, **options)
    except InputError as error:
        assert "\n" not in str(error)
        return str(error)
    raise AssertionError(f"went on, with {data.decisions}")


def goes_on(table, **options):
    """The decisions of a run whose protocol is the plain one."""
    data = settled(table, **options)
    assert (data.group_column, data.time_column) == (None, None), data.decisions
    assert len(set(data.groups)) == len(table), data.decisions
    return " ".join(data.decisions)


def normal(rng, rows, names="abc"):
    return pd.DataFrame(rng.normal(size=(rows, len(names))).round(3), columns=list(names))


def plain(rng, rows=800, classes=True):
    """The target is `a`, with noise."""
    table = normal(rng, rows)
    y = (table.a + rng.normal(size=rows)).round(3)
    return table.assign(y=np.where(y > 0.7, "left", "stayed") if classes else y)


def visits(rng, people=150, each=6, classes=True, blur=0.1):
    """Near-copies of each person's measurements. `who` numbers the people."""
    own, who = normal(rng, people, "abcde"), np.repeat(np.arange(people), each)
    level = (own.a + rng.normal(size=people)).to_numpy()[who]
    table = own.iloc[who].reset_index(drop=True) + blur * normal(rng, len(who), "abcde")
    y = np.where(level > 0, "ill", "well") if classes else level + rng.normal(0, 0.3, len(who))
    return table.assign(who=who, y=y)


def series(rng, rows=400):
    """A target and a feature that wander, and have nothing to do with each other."""
    walks = normal(rng, rows, ["rate", "y"]).cumsum()
    return walks.assign(promo=rng.normal(size=rows))


def panel(rng, shops=30, periods=24):
    """Each shop's target wanders. `step` counts from 0."""
    level = rng.normal(0, 3, (shops, 1)) + rng.normal(size=(shops, periods)).cumsum(axis=1)
    shop, step = np.divmod(np.arange(shops * periods), periods)
    table = pd.DataFrame({"shop": [f"s{n}" for n in shop], "step": step})
    return table.assign(price=rng.normal(size=len(shop)), y=level.ravel())
