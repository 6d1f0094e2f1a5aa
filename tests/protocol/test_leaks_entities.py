import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_score

from tests.protocol.leaky import goes_on, normal, plain, settled, stop, visits
from wineeval.experiment import Experiment
from wineeval.protocol.folds import make_folds

pytestmark = pytest.mark.filterwarnings("error")

SPELLINGS = {
    "patient_id": lambda who, rng: 1000 + who,
    "k7": lambda who, rng: who,
    "ref": lambda who, rng: 10**6 + rng.choice(10**6, who.max() + 1, replace=False)[who],
    "specimen": lambda who, rng: [f"S-{n}" for n in who],
}


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize(("people", "each"), [(150, 6), (400, 2), (30, 40)])
@pytest.mark.parametrize("name", SPELLINGS)
def test_an_entity_is_grouped_unasked(name, people, each, classes, rng):
    table = visits(rng, people, each, classes).sample(frac=1, random_state=rng)
    who = table.pop("who").to_numpy()
    data = settled(table.assign(**{name: SPELLINGS[name](who, rng)}))
    assert (data.group_column, data.schema.names) == (name, list("abcde"))
    assert data.groups.tolist() == pd.factorize(who)[0].tolist()
    assert len(data.decisions) == 1
    assert all(word in data.decisions[0] for word in (repr(name), "--group none"))


def test_the_folds_then_score_as_scikit_learn_s_grouped_ones(rng):
    table = visits(rng)
    data = settled(table)
    forest = RandomForestClassifier(20, random_state=0)
    ours = [(fold.train, fold.test) for fold in make_folds(data, Experiment())]
    theirs = GroupKFold(5).split(table, groups=table.who)
    scores = [cross_val_score(forest, data.x, data.y, cv=cv).mean() for cv in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.07)
    assert scores[0] < 0.8


@pytest.mark.parametrize("options", [{"drop": "who"}, {"features": "a,b,c"}, {"features": "*,who"}])
def test_a_choice_of_features_does_not_hide_an_entity(options, rng):
    assert settled(visits(rng), **options).group_column == "who"


def test_an_entity_that_only_its_id_betrays(rng):
    table = visits(rng, blur=5)
    assert settled(table.assign(who=[f"w{n}" for n in table.who])).group_column == "who"


def test_ids_that_were_given_out_class_by_class(rng):
    table = visits(rng).sort_values("y", kind="stable")
    assert settled(table.assign(who=pd.factorize(table.who)[0])).group_column == "who"


def test_visits_that_differ_in_one_reading_are_grouped_by_their_id(rng):
    data = settled(visits(rng, blur=0).assign(pulse=rng.normal(size=900)))
    assert (data.group_column, len(data.decisions)) == ("who", 1)


def test_a_measurement_that_tells_entities_apart_stays_a_feature(rng):
    table = visits(rng)
    table["income"] = rng.integers(0, 10**5, 150)[table.pop("who")]
    data = settled(table)
    assert (data.group_column, data.schema.names[-1]) == ("income", "income")


def test_an_entity_settles_what_its_identical_rows_are(rng):
    assert settled(visits(rng, classes=False, blur=0)).group_column == "who"


@pytest.mark.parametrize("classes", [True, False])
def test_visits_with_dates_are_grouped(classes, rng):
    table = visits(rng, classes=classes)
    days = rng.integers(0, 900, 150)[table.who] + 7 * (table.index % 6)
    dated = table.assign(seen=pd.Timestamp("2020") + pd.to_timedelta(days, "D"))
    for spelt in (dated, dated.sort_values("seen"), table.assign(week=table.index % 6)):
        data = settled(spelt)
        assert (data.group_column, data.time_column) == ("who", None)


def test_group_none_splits_and_says_what_that_costs(rng):
    said = goes_on(visits(rng), group="none")
    assert all(word in said for word in ("hold only", "--group who", "grouped"))
    assert goes_on(plain(rng), group="none") == ""


def test_a_column_called_none_is_still_a_group(rng):
    assert settled(visits(rng).rename(columns={"who": "none"}), group="none").group_column == "none"


@pytest.mark.parametrize("attributes", [False, True])
@pytest.mark.parametrize(("name", "shops"), [("shop_id", 20), ("store", 150), ("k7", 30)])
def test_a_shop_is_a_fair_feature(name, shops, attributes, rng):
    shop, table = rng.integers(0, shops, 2000), plain(rng, 2000, classes=False)
    if attributes:
        table[["area", "staff"]] = rng.normal(size=(shops, 2))[shop]
    table["y"] += rng.normal(0, 2, shops)[shop]
    goes_on(table.assign(**{name: shop}))
    assert f"--group {name}" in goes_on(table.assign(**{name: [f"s{n}" for n in shop]}))


def test_a_whole_number_measurement_is_no_entity(rng):
    age = rng.integers(18, 90, 600)
    table = normal(rng, 600).assign(age=age, tenure=age - rng.integers(17, 20, 600))
    assert goes_on(table.assign(y=age / 10 + rng.normal(size=600))) == ""


def test_iris_goes_on():
    iris = load_iris(as_frame=True).frame.drop_duplicates()
    assert goes_on(iris.assign(id=range(len(iris))), target="target") == ""


def test_a_test_table_of_the_same_entities_stops(rng):
    table = visits(rng)
    same, new = table.index % 6 == 0, table.who < 40
    message = stop(table[~same], test=table[same])
    assert all(word in message for word in ("test table", "--group who", "--group none"))
    assert "hold only" in settled(table[~same], test=table[same], group="none").decisions[0]
    assert settled(table[~new], test=table[new]).decisions == ()


def test_a_large_table_is_probed_on_whole_entities(rng):
    assert settled(visits(rng, people=20_000, each=3)).group_column == "who"


def test_decisions_depend_on_the_table_alone(rng):
    table = visits(rng)
    assert settled(table).decisions == settled(table, seed=7, folds=3, models="tree").decisions
