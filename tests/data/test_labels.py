"""The labels of a target."""

import numpy as np
import pytest

from tests.protocol.tables import load, noise
from wineeval.errors import InputError


def labelled(usual, odd, times=4):
    return noise(usual * 40 + [odd] * times)


@pytest.mark.parametrize("odd", ["YES", "Yes", "yes.", "\uff59es", "Y", "True"])
def test_another_spelling_of_a_class_is_that_class_and_is_named(odd):
    data = load(labelled(["yes", "no"], odd))
    assert data.target.labels(data.y).tolist() == ["yes", "no"] * 40 + ["yes"] * 4
    assert f"{odd!r} as 'yes'" in data.notes[0]


@pytest.mark.parametrize("labels", [["AA", "Aa", "aa"], ["A", "B", "a", "b"], ["F", "N", "T", "Y"]])
def test_short_codes_stay_apart(labels):
    assert load(noise(labels * 20)).target.classes == labels


def test_a_features_labels_that_look_alike_stay_apart_and_are_named():
    data = load(noise([0, 1] * 9, town=["Paris", "PARIS", "Rome"] * 6))
    assert data.schema.columns[-1].levels == ["PARIS", "Paris", "Rome"]
    assert "'PARIS' and 'Paris'" in data.notes[0]


@pytest.mark.parametrize(
    ("usual", "odd", "times"),
    [
        (["yes", "no"], "NA", 60),
        (["Y", "N"], "None", 4),
        (["cat", "dog", "fox"], "N/A", 4),
        (["ill", "well"], "?", 60),
        (["EU", "AS"], "#N/A", 4),
    ],
)
def test_a_word_for_missing_is_no_class(usual, odd, times):
    data = load(labelled(usual, odd, times))
    assert data.target.classes == sorted(usual)
    assert f"rows with no 'y' are left out: {times}" in data.notes
    assert odd in load(labelled(usual, odd, times), na_label="class").target.classes


@pytest.mark.parametrize(
    ("usual", "odd"), [(["EU", "APAC"], "NA"), (["Mild", "Severe"], "None"), (["+"], "-")]
)
def test_a_real_label_stays(usual, odd):
    assert load(labelled(usual, odd)).target.classes == sorted([*usual, odd])


@pytest.mark.parametrize(
    ("usual", "odd", "times"),
    [(["cat", "dog"], "NA", 40), (["cat", "dog"], "None", 3), (["DE", "FR"], "NA", 3)],
)
def test_where_the_table_cannot_tell_it_asks(usual, odd, times):
    table = labelled(usual, odd, times)
    with pytest.raises(InputError, match=r"--na-label missing .* --na-label class"):
        load(table)
    assert load(table, na_label="missing").target.n_classes == 2
    assert load(table, na_label="class").target.n_classes == 3


def test_a_test_tables_labels_follow_the_training_tables():
    data = load(noise(["yes", "no"] * 20), test=noise(["YES", "NA", "No"]))
    assert data.target.labels(data.y[data.in_test_table]).tolist() == ["yes", "no"]


def test_many_class_codes_are_not_regressed():
    rng = np.random.default_rng(0)
    table = noise(rng.integers(1, 27, 2000))
    assert load(table.rename(columns={"y": "class_id"}), target="class_id").target.n_classes == 26
    with pytest.raises(InputError, match=r"--kind classify .* --kind regress"):
        load(table)
    assert load(table.rename(columns={"y": "days"}), target="days").target.kind == "regress"
    assert load(noise(rng.poisson(12, 2000))).target.kind == "regress"
