from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

from tests.protocol.tables import noise
from tests.running import evaluate, trials
from wineeval.models import registry, svm


@pytest.mark.parametrize("cells", [0, svm.KERNEL_CELLS])
@pytest.mark.parametrize(("classes", "gamma"), [(2, "scale"), (3, 0.7), (6, "auto")])
def test_it_classifies_as_scikit_learn_does(classes, gamma, cells, monkeypatch):
    monkeypatch.setattr(svm, "KERNEL_CELLS", cells)
    random = np.random.default_rng(classes)
    x, new, weight = (
        random.normal(size=(300, 6)),
        random.normal(size=(200, 6)),
        random.uniform(1, 3, 300),
    )
    y = (x[:, :classes] + random.normal(size=(300, classes))).argmax(axis=1)
    ours = registry.MODELS["svm"].train(SVC(gamma=gamma, tol=1e-8), x, y, weight, "cpu")
    theirs = SVC(gamma=gamma, tol=1e-8).fit(x, y, weight)

    codes, decisions = ours.codes_and_decisions(new)
    np.testing.assert_array_equal(codes, theirs.predict(new))
    np.testing.assert_allclose(decisions.squeeze(), theirs.decision_function(new), atol=1e-5)


def test_a_kernel_in_mirrored_blocks_is_scikit_learns():
    x = np.random.default_rng(0).normal(size=(1234, 4))
    np.testing.assert_allclose(svm.rbf(x, x, 0.3), rbf_kernel(x, gamma=0.3), atol=1e-12)
    np.testing.assert_allclose(svm.rbf(x, x[:700], 0.3), rbf_kernel(x, x[:700], 0.3), atol=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_it_regresses_on_the_standardised_target(kernel):
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = 500 + 90 * np.sin(x[:, 0])
    ours = registry.MODELS["svm"].train(SVR(kernel=kernel, tol=1e-8), x, y, None, "cpu")
    theirs = SVR(kernel=kernel, tol=1e-8).fit(x, (y - y.mean()) / y.std())
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x) * y.std() + y.mean(), atol=1e-3)


def test_a_table_too_large_is_skipped_unless_it_is_named(monkeypatch):
    for name, model in registry.MODELS.items():
        monkeypatch.setitem(
            registry.MODELS, name, replace(model, is_default=name == "svm", max_rows=90)
        )
    table = noise([0] * 80 + [1] * 20)
    found = trials(evaluate(table, balance="none,over"))
    assert found["svm"].ok
    assert (found["svm/over"].status, "128 training rows" in found["svm/over"].note) == (
        "skipped",
        True,
    )
    assert trials(evaluate(table, balance="over", models="default,svm"))["svm/over"].ok
