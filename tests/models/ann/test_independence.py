"""A member's result depends on its own data, settings and seed, to the bit."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.models.ann.members import (
    assert_same_result,
    make_member,
    outputs,
    stack_on_the_cpu,
    train_in_order,
)
from wineeval.models.ann import trainer


@pytest.mark.parametrize("n_classes", [6, 0])
def test_company_and_the_length_of_rounds_change_nothing(n_classes, monkeypatch):
    shape = {"n_classes": n_classes}
    members = [
        make_member(100, 1, **shape, epochs=150),
        make_member(77, 2, **shape, epochs=30, weighted=True, weight_decay=0.01, n_valid=20),
        make_member(90, 3, **shape, patience=20, n_valid=33, learning_rate=0.003),
        make_member(27, 4, **shape, patience=5, n_valid=40, min_steps=300),
    ]
    together = train_in_order(members)
    monkeypatch.setattr(trainer, "_ROUND_FLOATS", 0)
    for member, trained in zip(members, together, strict=True):
        assert_same_result(train_in_order([member])[0], trained, member.x)


@pytest.mark.parametrize("stacked", [False, True])
def test_a_diverged_member_disturbs_no_other(stacked, monkeypatch):
    if stacked:
        stack_on_the_cpu(monkeypatch)
    first, second = (make_member(100, seed, patience=5, n_valid=20) for seed in range(2))
    doomed = make_member(100, 9, patience=5, n_valid=20, learning_rate=1e30)
    results = train_in_order([first, doomed, second])
    calm = replace(doomed, settings=replace(doomed.settings, learning_rate=0.1))
    expected = train_in_order([first, calm, second])

    assert not np.isfinite(results[1].history["train_loss"][-1])
    for index in 0, 2:
        assert_same_result(results[index], expected[index], first.x)


def test_the_seed_matters_and_torchs_global_one_does_not():
    member = make_member(100, epochs=3)
    torch.manual_seed(1)
    first, reseeded = train_in_order([member, replace(member, seed=2**63)])
    torch.manual_seed(2)

    assert_same_result(train_in_order([member])[0], first, member.x)
    assert not np.allclose(outputs(first, member.x), outputs(reseeded, member.x))
