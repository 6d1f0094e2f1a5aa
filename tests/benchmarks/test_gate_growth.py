"""How often the gate fires when only the table has changed, and how often it sees a bug as well."""

import pandas as pd

from tests.benchmarks.gate_simulation import SCENARIOS, VERSIONS, checks, draws, population, summary

SEEDS = range(100, 110)  # the method was chosen on 0 to 3


def test_false_alarms_and_bugs_found():
    rows = []
    for seed in SEEDS:
        for number, scenario in enumerate(SCENARIOS):
            table = population(scenario, seed * 10 + number)
            versions = {name: draws(scenario, table[rows]) for name, rows in VERSIONS.items()}
            rows += [row | {"scenario": scenario} for row in checks(versions)]
    found = pd.DataFrame(rows)
    print(f"\n{summary(found).round(3).to_string()}")
    assert found.query("share == 0")["check"].mean() <= 0.01
