import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from wineeval.models import naive_bayes
from wineeval.models.registry import MODELS


@pytest.mark.parametrize("cells", [28, 10**6])
@pytest.mark.parametrize("smoothing", [1e-9, 0.3])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_parts_give_scikit_learns_fit_on_sorted_rows(monkeypatch, cells, smoothing, is_weighted):
    monkeypatch.setattr(naive_bayes, "_CELLS_AT_ONCE", cells)
    random, y = np.random.default_rng(0), np.repeat([0, 1, 2], [150, 4, 50])
    x = (random.normal(size=(len(y), 4)) + y[:, None]) * np.linspace(1, 9, len(y))[:, None]
    weight = random.uniform(0.1, 5, len(y)) if is_weighted else None
    ours = MODELS["gnb"].train(GaussianNB(var_smoothing=smoothing), x, y, weight, "cpu")
    theirs = GaussianNB(var_smoothing=smoothing).fit(x, y, weight)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), rtol=1e-9)
