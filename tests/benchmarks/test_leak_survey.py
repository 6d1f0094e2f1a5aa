"""How often the leak probe cries wolf on real tables, and what it costs.

Each table that stops or changes protocol is listed below, with a model-labelled reading of its
columns and documentation. One that is in neither list counts as having no good cause.
"""

import os
import re
import time
import zlib
from dataclasses import dataclass

import numpy as np
import pytest
import sklearn.tree  # noqa: F401  (a run imports it whether or not anything is probed)

from tests.benchmarks.real_tables import RealTable, real_tables
from tests.benchmarks.timing import bench, seconds
from wineeval.data.dataset import load_dataset
from wineeval.errors import InputError
from wineeval.experiment import Question
from wineeval.protocol.leaks import honest_dataset

# Table: a column that the probe must name, and why that is right.
GOOD_CAUSE = {
    # An entity that repeats.
    "AER/PSID7682": ("id", "595 workers, seven years each"),
    "AER/TeachingRatings": ("prof", "several courses of each professor"),
    "DAAG/tinting": ("id", "repeated trials of each subject"),
    "MASS/epil": ("subject", "four periods of each patient"),
    "openintro/evals": ("prof_id", "several courses of each professor"),
    "openintro/resume": ("job_ad_id", "four applications to each advertisement"),
    "wooldridge/wagepan": ("nr", "545 workers, eight years each"),
    # An order in time.
    "AER/Grunfeld": ("year", "firms by year"),
    "AER/Guns": ("year", "states by year"),
    "AER/OECDGas": ("year", "countries by year"),
    "AER/USAirlines": ("year", "airlines by year"),
    "AER/USSeatBelts": ("year", "states by year"),
    "MASS/beav2": ("time", "one animal's temperature, every ten minutes"),
    "mosaicData/Birthdays": ("date", "states by day"),
    "mosaicData/SwimRecords": ("year", "world records, each beating the last"),
    "openintro/mn_police_use_of_force": ("response_datetime", "one person's rows share a time"),
    # Filled in after the outcome.
    "AER/RecreationDemand": ("quality", "a lake's rating, 0 from those who never went"),
    "MASS/Aids2": ("death", "the study's last day for those who lived"),
    "common/fars": ("RACE", "recorded for the dead only"),
    "common/skillcraft1": ("Age", "not recorded for the top league"),
    "openintro/smoking": ("amt_weekends", "asked of smokers only"),
    "wooldridge/affairs": ("naffairs", "how many, where the target is whether any"),
    "wooldridge/charity": ("gift", "0 without a response"),
    "wooldridge/fertil2": ("agefbrth", "age at first birth, empty without children"),
    "wooldridge/mroz": ("hours", "hours worked, where the target is whether any"),
    # The target again.
    "ISLR/Wage": ("logwage", "its logarithm"),
    "Stat2Data/BlueJays": ("Sex", "as 0 and 1"),
    "Stat2Data/MedGPA": ("Accept", "as letters"),
    "Stat2Data/NCbirths": ("BirthWeightOz", "in ounces"),
    "common/electrical_grid_stability": ("stab", "the number whose sign it is"),
    "openintro/possum": ("site", "the sites make up the two regions"),
    "wooldridge/airfare": ("lfare", "its logarithm"),
    "wooldridge/attend": ("final", "before standardising"),
    "wooldridge/barium": ("lchnimp", "its logarithm"),
    "wooldridge/beauty": ("lwage", "its logarithm"),
    "wooldridge/bwght": ("lbwght", "its logarithm"),
    "wooldridge/ceosal1": ("lsalary", "its logarithm"),
    "wooldridge/crime4": ("lcrmrte", "its logarithm"),
    "wooldridge/hprice1": ("lprice", "its logarithm"),
    "wooldridge/hprice2": ("lprice", "its logarithm"),
    "wooldridge/jtrain2": ("lre78", "its logarithm"),
    "wooldridge/loanapp": ("reject", "its opposite"),
    "wooldridge/recid": ("ldurat", "its logarithm"),
    "wooldridge/wage1": ("lwage", "its logarithm"),
    "wooldridge/wage2": ("lwage", "its logarithm"),
    # A formula.
    "AER/CreditCard": ("share", "expenditure over income"),
    "AER/EquationCitations": ("selfcites", "all citations less the authors' own"),
    "Stat2Data/Diamonds": ("PricePerCt", "carats times the price of one"),
    "Stat2Data/RailsTrails": ("Diff2014", "the old price plus its change"),
    "common/boom_bikes": ("casual", "casual plus registered riders"),
    "mosaicData/Marriage": ("dob", "the ceremony's date less the date of birth"),
    "mosaicData/SAT": ("verbal", "verbal plus maths"),
    "mosaicData/SnowGR": ("Jan", "the months add up to the year"),
    "mosaicData/Utilities": ("totalbill", "the whole bill less electricity"),
    "mosaicData/Utilities2": ("gasbill", "the bill over its days"),
    "wooldridge/k401k": ("totpart", "participants over those eligible"),
    "wooldridge/phillips": ("cinf", "last year's plus the change"),
    "wooldridge/sleep75": ("slpnaps", "leisure is defined as the time not worked or slept"),
}
NO_GOOD_CAUSE = {
    "ISLR/Auto": "sorted by model year, which most would take as a feature",
    "common/automobile": "grouped by insurance losses, which variants of one car share",
    "openintro/acs12": "those who do not work have no income, which is fair to learn",
    "openintro/mlb_players_18": "pitchers never bat, so twelve columns are 0 with the target",
}


@dataclass(frozen=True)
class Outcome:
    """`alarm` is what was said, if the run stopped or changed protocol."""

    table: RealTable
    rows: int
    alarm: str | None
    stopped: bool
    seconds: float


def outcome(table):
    """The probe's seconds are those of the CPU, beyond reading the table."""
    question = Question(data=str(table.path), target=table.target)
    started = time.process_time()
    rows = len(load_dataset(question).y)
    read = time.process_time()
    try:
        data = honest_dataset(question)
        said, stopped = " ".join(data.decisions), False
        is_changed = data.group_column or data.time_column or "in all but" in said
    except InputError as error:
        said, stopped, is_changed = str(error), True, True
    spent = time.process_time() - read - (read - started)
    return Outcome(table, rows, said if is_changed else None, stopped, spent)


@pytest.fixture(scope="module")
def outcomes():
    found = []
    for table in real_tables():
        try:
            found.append(outcome(table))
        except InputError as error:
            print(f"\nnot probed, as the reader asks for a cell to be fixed: {error}")
    return found


def is_held_back(name):
    """The third of the tables that the rules were not developed on."""
    return zlib.crc32(name.encode()) % 3 == 0


def has_good_cause(each):
    column, _ = GOOD_CAUSE.get(each.table.name, (None, None))
    return column is not None and re.search(rf"'{re.escape(column)}'", each.alarm) is not None


def test_few_tables_stop_or_change_without_good_cause(outcomes):
    alarms = [each for each in outcomes if each.alarm]
    wolves = [each for each in alarms if not has_good_cause(each)]
    for each in wolves:
        print(f"\n{each.table.name}: {NO_GOOD_CAUSE.get(each.table.name, each.alarm)}", end="")
    held = [sum(is_held_back(e.table.name) for e in some) for some in (wolves, outcomes)]
    print(
        f"\n{len(outcomes)} tables: {sum(each.stopped for each in alarms)} stop, "
        f"{sum(not each.stopped for each in alarms)} change protocol; without good cause "
        f"{len(wolves)} ({len(wolves) / len(outcomes):.1%}), held back {held[0]} of {held[1]}"
    )
    assert len(outcomes) >= 150
    assert len(wolves) <= 0.03 * len(outcomes)
    assert not set(GOOD_CAUSE) - {each.table.name for each in alarms}, "known leaks were missed"


def test_the_share_of_a_default_run(outcomes):
    """On the tables of three sizes whose probe takes longest. A busy machine lengthens the run
    and so flatters the share; half the run's CPU time is the least that two cores could take."""
    usual = np.quantile([each.seconds for each in outcomes], [0.5, 0.9, 1])
    print(f"\nthe probe's median, 90th percentile and most seconds: {usual.round(2)}")
    shares = []
    for fewest, most in [(0, 200), (200, 1000), (1000, 3000)]:
        running = [each for each in outcomes if fewest < each.rows <= most and not each.stopped]
        worst = max(running, key=lambda each: each.seconds)
        before = os.times()
        run = seconds(bench, f"run {worst.table.path} --target {worst.table.target} --jobs 2")
        least = (sum(os.times()[2:4]) - sum(before[2:4])) / 2
        shares.append(worst.seconds / run)
        print(
            f"{worst.table.name}: {worst.seconds:.2f} s of {run:.1f} s, {shares[-1]:.1%}; "
            f"{worst.seconds / least:.1%} of half its CPU time"
        )
    assert max(shares) <= 0.05
