"""How often the gate fires when only the table has changed, and how often it sees a bug as well."""

import pandas as pd
from joblib import Parallel, delayed

from tests.benchmarks.gate_simulation import SCENARIOS, VERSIONS, checks, draws, population, summary

SEEDS = range(100, 104)  # the method was chosen on 0 to 3


def checked(seed, number, scenario):
    table = population(scenario, seed * 10 + number)
    versions = {name: draws(scenario, table[rows]) for name, rows in VERSIONS.items()}
    return pd.DataFrame(checks(versions)).assign(scenario=scenario)


def test_false_alarms_and_bugs_found():
    tasks = (delayed(checked)(seed, *each) for seed in SEEDS for each in enumerate(SCENARIOS))
    found = pd.concat(Parallel(-1)(tasks))
    print(found.groupby("share")[["check", "compare"]].agg(["sum", "count"]))
    print(f"\n{summary(found).round(3).to_string()}")
    assert found.query("share == 0")["check"].mean() <= 0.01
