"""Each trainer trains the real network: `nn.Sequential` under autograd and `torch.optim.Adam`."""

import copy
import math
from collections import defaultdict

import numpy as np
import pytest
import torch
from torch import nn

from tests.benchmarks.stock_loop import build_network
from tests.models.ann.members import (
    make_member,
    needs_card,
    outputs,
    stack_on_the_cpu,
    train_in_order,
)
from wineeval.models.ann.batches import BatchStream
from wineeval.models.ann.devices import training_mode
from wineeval.models.ann.layout import Layout
from wineeval.models.ann.spec import HIDDEN

TRAINERS = ["compiled", "stacked", pytest.param("cuda", marks=[pytest.mark.cuda, needs_card])]


def paired_arrays(network, module):
    """Each array of a Network with the tensor of `module` that plays its part."""
    linears = [layer for layer in module if isinstance(layer, nn.Linear)]
    norms = [layer for layer in module if isinstance(layer, nn.BatchNorm1d)]
    for arrays, layers, name in [
        (network.weights, linears, "weight"),
        (network.biases, linears, "bias"),
        (network.norm_scales, norms, "weight"),
        (network.norm_shifts, norms, "bias"),
        (network.running_means, norms, "running_mean"),
        (network.running_variances, norms, "running_var"),
    ]:
        for array, layer in zip(arrays, layers, strict=True):
            yield array, getattr(layer, name).detach()


def initial_module(member):
    """The member's initial linear layers, with torch's own initial BatchNorms."""
    module = build_network(
        member.x.shape[1], member.settings.hidden, member.n_classes or 1
    ).double()
    layout = Layout.of(member)
    initial = layout.export(layout.initial_state(member.seed), member)
    for array, tensor in list(paired_arrays(initial, module))[: 2 * len(initial.weights)]:
        tensor.copy_(torch.from_numpy(array))
    return module


def loss_of(member, output, y, rows=None):
    """Weighted as the member's training `rows` are, if those are given."""
    weighted = rows is not None and member.weight is not None
    if member.n_classes:
        class_weight = 1 + 3 * torch.arange(member.n_classes).double() if weighted else None
        return nn.CrossEntropyLoss(weight=class_weight)(output, torch.from_numpy(y))
    target = torch.from_numpy((y - member.y.mean()) / member.y.std())
    weight = torch.from_numpy(member.weight[rows]) if weighted else None
    squares = nn.MSELoss(reduction="none")(output[:, 0], target)
    return (squares * weight).sum() / weight.sum() if weighted else squares.mean()


@training_mode("cpu")  # several threads crawl on a busy machine
def train_plainly(member):
    settings, module, stream = member.settings, initial_module(member), BatchStream(member)
    optimiser = torch.optim.Adam(
        module.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
    )
    history, steps, unsettled = defaultdict(list), 0, 0

    def record(prefix, batches):
        history[f"{prefix}_loss"].append(np.mean([loss.item() for loss, _, _ in batches]))
        if member.n_classes:
            right = [output.argmax(1).numpy() == y for _, output, y in batches]
            history[f"{prefix}_accuracy"].append(np.mean(right))

    for epoch in range(1, (settings.epochs or settings.max_epochs) + 1):
        module.train()
        batches = []
        while steps < math.ceil(epoch * len(member.x) / member.batch_size):
            steps += 1
            rows = stream.take(1)[0]
            output = module(torch.from_numpy(member.x[rows]))
            loss = loss_of(member, output, member.y[rows], rows)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            batches.append((loss, output, member.y[rows]))
        record("train", batches)
        module.eval()
        if member.x_valid is not None:
            output = module(torch.from_numpy(member.x_valid))
            record("valid", [(loss_of(member, output, member.y_valid), output, member.y_valid)])
        if settings.epochs or (member.n_classes and steps < 100):
            best_epoch = unsettled = epoch
        else:
            best_epoch = unsettled + 1 + np.argmin(history["valid_loss"][unsettled:])
        if best_epoch == epoch:
            kept = copy.deepcopy(module)
        if epoch - best_epoch >= settings.patience and steps >= settings.min_steps:
            break
    return kept, history, steps


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("n_classes", [3, 0])
@pytest.mark.parametrize("hidden", [*HIDDEN.values(), (7, 5, 3), (9,)], ids=str)
def test_each_member_matches_a_plain_torch_network(hidden, n_classes, trainer, monkeypatch):
    shape = {"hidden": hidden, "n_classes": n_classes}
    stopping = {"patience": 2, "max_epochs": 90, "learning_rate": 0.01}
    members = [
        make_member(300, 1, **shape, epochs=16, weighted=True),
        make_member(65, 2, **shape, epochs=5, n_valid=10, weight_decay=0.01),
        make_member(200, 3, **shape, **stopping, n_valid=45, weighted=True),
        make_member(130, 4, **shape, **stopping, n_valid=70, min_steps=90),
        make_member(27, 5, **shape, **stopping, n_valid=9),
    ]
    if trainer == "stacked":
        stack_on_the_cpu(monkeypatch)
    device = "cuda" if trainer == "cuda" else "cpu"
    results = train_in_order(members, dtype="float64", device=device)

    assert {trained.device for trained in results} == {device}
    assert [each.stack_size for each in results] == [1 if trainer == "compiled" else 4] * 4 + [1]
    assert results[2].epochs < 90, "no member stopped early"
    for member, trained in zip(members, results, strict=True):
        module, history, steps = train_plainly(member)
        assert (trained.epochs, trained.steps) == (len(history["train_loss"]), steps)
        for array, tensor in paired_arrays(trained.network, module):
            np.testing.assert_allclose(array, tensor, rtol=1e-6, atol=1e-7)
        assert trained.history.keys() == history.keys()
        for name, values in history.items():
            np.testing.assert_allclose(trained.history[name], values, rtol=1e-6, err_msg=name)
        output = module(torch.from_numpy(member.x)).detach()
        expected = (
            output.softmax(1) if n_classes else output[:, 0] * member.y.std() + member.y.mean()
        )
        np.testing.assert_allclose(outputs(trained, member.x), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("seed", range(25))
def test_the_kernel_matches_autograd_on_any_shape(seed, monkeypatch):
    """Sizes fall on both sides of a vector's and a block's edges."""
    random = np.random.default_rng(seed)
    member = make_member(
        random.integers(4, 150),
        seed,
        n_features=random.integers(1, 40),
        n_classes=random.choice([0, 0, 1, 2, 8, 16, 17, 50]),
        n_valid=random.integers(0, 140),
        weighted=seed % 2,
        hidden=random.integers(2, 50, random.integers(1, 5)).tolist(),
        batch_size=random.integers(4, 100),
        weight_decay=random.choice([0, 0.1]),
        epochs=3,
    )
    [compiled] = train_in_order([member], dtype="float64")
    stack_on_the_cpu(monkeypatch)
    [expected] = train_in_order([member], dtype="float64")

    np.testing.assert_allclose(outputs(compiled, member.x), outputs(expected, member.x), rtol=1e-7)
    assert compiled.history.keys() == expected.history.keys()
    for name, values in expected.history.items():
        np.testing.assert_allclose(compiled.history[name], values, 1e-7, 1e-12, err_msg=name)


@pytest.mark.parametrize("n_classes", [5, 0])
def test_single_precision_stays_near_double(n_classes):
    member = make_member(200, n_classes=n_classes, epochs=3)
    [single], [double] = (train_in_order([member], dtype=kind) for kind in ("float32", "float64"))
    np.testing.assert_allclose(outputs(single, member.x), outputs(double, member.x), rtol=1e-4)


def test_initial_weights_fill_the_range_of_torchs_own():
    member = make_member(64, hidden=(64, 64))
    ours, theirs = initial_module(member), build_network(11, (64, 64), 3)
    for our, their in zip(ours.parameters(), theirs.parameters(), strict=True):
        if our.dim() == 2:
            assert our.abs().max().item() == pytest.approx(their.abs().max().item(), rel=0.1)
