"""Made-up members for the trainer's tests."""

import numpy as np
import pytest
import torch

from wineeval.models.ann import trainer
from wineeval.models.ann.spec import HIDDEN, Member, Settings

needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")


def make_member(
    n_rows, seed=0, *, n_features=11, n_classes=3, n_valid=0, weighted=False, **settings
):
    """A noisy linear problem; `n_classes=0` regresses on a target far from standard."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_rows + n_valid, n_features))
    signal = x @ random.normal(size=(n_features, n_classes or 1))
    signal += random.normal(size=signal.shape)
    y = signal.argmax(axis=1) if n_classes else 100 + 5 * signal[:, 0]
    weight = None
    if weighted:
        weight = 1.0 + 3 * y[:n_rows] if n_classes else random.uniform(0.2, 3, n_rows)
    validation = (x[n_rows:], y[n_rows:]) if n_valid else ()
    settings = Settings(**{"hidden": HIDDEN["ann4"], "min_steps": 1, **settings})
    return Member(x[:n_rows], y[:n_rows], n_classes, settings, seed, weight, *validation)


def train_in_order(members, **options):
    results = list(trainer.train(members, **options))
    assert sorted(index for index, _ in results) == list(range(len(members)))
    return [trained for _, trained in sorted(results, key=lambda result: result[0])]


def stack_on_the_cpu(monkeypatch):
    """Until the test ends, members are stacked in torch as they would be on a card."""
    plan = trainer._plan_stacks
    monkeypatch.setattr(trainer, "_WIDE_WEIGHTS", 0)
    monkeypatch.setattr(trainer, "_plan_stacks", lambda members, _: plan(members, "cuda"))


def outputs(trained, x):
    network = trained.network
    return network.predict_proba(x) if network.n_classes else network.predict(x)


def assert_same_result(actual, expected, x):
    assert np.isfinite(outputs(expected, x)).all()
    np.testing.assert_array_equal(outputs(actual, x), outputs(expected, x))
    assert actual.history == expected.history
