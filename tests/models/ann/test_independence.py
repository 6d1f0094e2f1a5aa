"""A member's result depends on its own data, settings and seed, to the bit."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.models.ann.members import assert_same_result, make_member, outputs, train_in_order
from wineeval.models.ann.spec import HIDDEN

SHAPES = [
    *({"hidden": hidden, "n_classes": n} for hidden in HIDDEN.values() for n in (6, 0)),
    {"n_features": 1, "n_classes": 2},
    {"n_features": 37, "n_classes": 7},
    {"n_features": 5, "n_classes": 0, "hidden": (7, 5, 3)},
    {"n_features": 13, "n_classes": 51, "hidden": (9,)},
    {"n_classes": 5, "batch_size": 48},
    {"n_classes": 0, "batch_size": 16},
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_company_and_position_change_nothing(shape):
    members = [
        make_member(100, 1, **shape, epochs=150),
        make_member(77, 2, **shape, epochs=30, weighted=True, weight_decay=0.01, n_valid=20),
        make_member(90, 3, **shape, patience=20, n_valid=33, learning_rate=0.003),
        make_member(130, 4, **shape, patience=5, n_valid=40),
        make_member(64, 5, **shape, epochs=70),
    ]
    together = train_in_order(members)
    # Longer members go first in a stack, so these move everyone along.
    crowded = train_in_order([*members[::-1], *[make_member(101, 6, **shape, epochs=151)] * 2])

    assert {trained.stack_size for trained in together} == {5}
    for member, first, second in zip(members, together, crowded[4::-1], strict=True):
        [alone] = train_in_order([member])
        assert_same_result(first, alone, member.x)
        assert_same_result(second, alone, member.x)


@pytest.mark.parametrize("n_rows", [27, 48])
def test_members_of_less_than_a_batch_are_independent_too(n_rows):
    members = [make_member(n_rows, seed, epochs=150) for seed in range(3)]
    for member, trained in zip(members, train_in_order(members), strict=True):
        assert_same_result(trained, train_in_order([member])[0], member.x)


def test_a_diverged_member_disturbs_no_other():
    healthy = [make_member(100, seed, patience=5, n_valid=20) for seed in range(2)]
    doomed = make_member(100, 9, patience=5, n_valid=20, learning_rate=1e30)
    first, diverged, second = train_in_order([healthy[0], doomed, healthy[1]])

    assert np.isnan(diverged.history["train_loss"][-1])
    for member, trained in zip(healthy, (first, second), strict=True):
        assert_same_result(trained, train_in_order([member])[0], member.x)


def test_the_seed_matters_and_torchs_global_one_does_not():
    member = make_member(100, epochs=3)
    torch.manual_seed(1)
    first, reseeded = train_in_order([member, replace(member, seed=2**63)])
    torch.manual_seed(2)

    assert_same_result(train_in_order([member])[0], first, member.x)
    assert not np.allclose(outputs(first, member.x), outputs(reseeded, member.x))
