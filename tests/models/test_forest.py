import numpy as np
import pytest
from sklearn import ensemble

from wineeval.models.plain.forms import plain_form
from wineeval.models.registry import MODELS


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"min_samples_leaf": 3}, {"max_depth": 4, "max_features": 0.5}], ids=str
)
def test_it_is_scikit_learns_forest_to_the_bit(family, kind, is_weighted, settings):
    random = np.random.default_rng(0)
    x, new = random.normal(size=(2, 150, 5)).round(1)
    y = (x[:, :3] + new[:, :3]).argmax(axis=1) if kind == "Classifier" else x[:, 0] + new[:, 0]
    rows = random.integers(0, 150, 400)  # with many copies, and a few that differ in their target
    x, y, weight = x[rows], y[np.where(rows < 9, rows[::-1], rows)], None
    if is_weighted:
        weight = random.uniform(0.5, 3, 400)

    def forest():
        return getattr(ensemble, family + kind)(6, random_state=5, **settings)

    method = "predict_proba" if kind == "Classifier" else "predict"
    ours = MODELS["forest"].train(forest().set_params(n_jobs=1 + is_weighted), x, y, weight, "cpu")
    expected = getattr(forest().fit(x, y, weight), method)(new)
    np.testing.assert_array_equal(getattr(ours, method)(new), expected)
    np.testing.assert_allclose(getattr(plain_form(ours), method)(new), expected)
