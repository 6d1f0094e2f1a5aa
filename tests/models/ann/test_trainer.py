import sys
import time
from dataclasses import replace
from itertools import count
from unittest.mock import Mock

import numpy as np
import pytest
import skops.io
import torch

from tests.models.ann.members import (
    assert_same_result,
    make_member,
    needs_card,
    outputs,
    stack_on_the_cpu,
    train_in_order,
)
from tests.running import evaluate
from wineeval.errors import InputError
from wineeval.models.ann import compiled, stack, trainer
from wineeval.models.ann.batches import BatchStream
from wineeval.models.ann.network import Network
from wineeval.models.ann.spec import Settings


@pytest.mark.parametrize("n_classes", [3, 1, 0])
@pytest.mark.parametrize(("n_rows", "steps"), [(1, 4), (2, 4), (63, 4), (64, 4), (65, 5)])
def test_every_size_of_table_trains(n_rows, steps, n_classes):
    member = make_member(n_rows, n_classes=n_classes, unvalidated_epochs=4)
    [trained] = train_in_order([member])

    assert (trained.epochs, trained.steps, trained.device) == (4, steps, "cpu")
    assert np.isfinite(outputs(trained, make_member(20, 1).x)).all()
    assert not any(name.startswith("valid") for name in trained.history)


def test_a_table_without_features_trains():
    member = make_member(100, n_features=0, n_valid=10, epochs=2)
    assert np.isfinite(outputs(train_in_order([member])[0], member.x)).all()


def test_a_constant_target_is_predicted_exactly():
    member = replace(make_member(30, n_classes=0, epochs=2), y=np.full(30, 7.0))
    assert (train_in_order([member])[0].network.predict(member.x) == 7).all()


def test_a_batch_of_weightless_rows_does_no_harm():
    member = replace(make_member(200, epochs=3), weight=np.eye(200)[0])
    assert np.isfinite(outputs(train_in_order([member])[0], member.x)).all()


def test_a_network_kept_after_undersampling_has_learned_something():
    """Its lowest validation loss comes in the first steps, when it names one class for all."""
    run = evaluate("red", models="ann7", balance="under")
    predictions = run.predictions_of(run.trials[0])
    answers = predictions.outcome.output.prediction
    assert all(len(set(answers[predictions.fold == fold])) >= 4 for fold in range(5))


def test_each_epoch_sees_each_row_once_in_a_new_order():
    stream = BatchStream(make_member(100))
    epochs = np.concatenate([stream.take(n_steps) for n_steps in (1, 20, 4)]).reshape(16, 100)

    assert (np.sort(epochs) == np.arange(100)).all()
    assert len(np.unique(epochs, axis=0)) == 16


def test_on_the_cpu_each_network_has_its_own_time_and_trains_no_spare_step(monkeypatch):
    run, steps = compiled.CompiledTrainer.run, []

    def counted(self, rows, stops):
        steps.append(len(rows))
        return run(self, rows, stops)

    trainer.warm_up()
    monkeypatch.setattr(compiled.CompiledTrainer, "run", counted)
    monkeypatch.setattr(time, "perf_counter", lambda: sum(steps))
    results = train_in_order([make_member(300, seed, n_valid=50) for seed in range(3)])

    assert [(each.stack_size, each.seconds) for each in results] == [(1, r.steps) for r in results]
    assert sum(steps) == sum(each.steps for each in results)


@pytest.mark.parametrize("has_torch", [True, False])
def test_a_wide_network_goes_to_torch_where_that_is_installed(has_torch, monkeypatch):
    def refuse(*_):
        raise NotImplementedError

    if has_torch:
        monkeypatch.setattr(compiled.CompiledTrainer, "run", refuse)
    else:
        monkeypatch.setitem(sys.modules, "torch", None)
        monkeypatch.setattr(stack.StackedTrainer, "run", refuse)
    member = make_member(64, hidden=(2048, 1024), epochs=9)
    [trained] = train_in_order([member])
    assert trained.history["train_loss"][-1] < trained.history["train_loss"][0]


def test_a_cards_stacks_form_by_shape():
    members = [
        make_member(70, epochs=1),
        make_member(90, epochs=2, learning_rate=0.1, weight_decay=0.1),
        make_member(70, epochs=1, n_features=4),
        make_member(70, epochs=1, batch_size=32),
        *[make_member(70, epochs=1, n_classes=0)] * 2,
        *[make_member(1, epochs=1)] * 2,
    ]
    assert sorted(trainer._plan_stacks(members, "cuda")) == [[1, 0], [2], [3], [4, 5], [6], [7]]


@pytest.mark.parametrize("hidden", [(32, 16), (16, 32, 64, 16), (1000, 10)])
def test_a_cards_stack_stays_within_a_kernels_grid(hidden):
    stacks = trainer._plan_stacks([make_member(64, hidden=hidden)] * 5000, "cuda")
    assert 30_000 < max(map(len, stacks)) * max(hidden) <= 65_535


def test_a_short_member_is_yielded_first_and_a_stacks_time_is_shared_by_steps(monkeypatch):
    stack_on_the_cpu(monkeypatch)
    ticks = iter(range(0, 300, 3))
    monkeypatch.setattr(trainer, "_ROUND_FLOATS", 0)
    monkeypatch.setattr(trainer, "time", Mock(perf_counter=lambda: next(ticks), monotonic=float))
    members = [make_member(64, epochs=32), make_member(64, epochs=8)]
    # Each of the two rounds of 16 steps takes 3 seconds.
    assert [(i, each.seconds) for i, each in trainer.train(members)] == [(1, 1.0), (0, 5.0)]


def test_progress_rises_to_one(monkeypatch):
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_REPORTS", 0)
    shares = []
    members = [make_member(300, n_valid=50), make_member(20, epochs=200)]
    train_in_order(members, on_progress=shares.append)

    assert shares == sorted(shares)
    assert 0 < shares[0] < 0.5
    assert shares[-2:] == [1, 1]


def limit_memory(monkeypatch, fits):
    """Make a stack's step run out of memory unless `fits(members in the stack, steps so far)`."""
    stack_on_the_cpu(monkeypatch)
    trainer._warm_up(True, "cpu", "float64")
    step, steps = stack.StackedTrainer._step, count()

    def limited(self):
        if not fits(len(self._rows), next(steps)):
            raise torch.OutOfMemoryError
        return step(self)

    monkeypatch.setattr(trainer, "_ROUND_FLOATS", 0)
    monkeypatch.setattr(stack.StackedTrainer, "_step", limited)


def test_running_out_of_memory_splits_the_unfinished_members(monkeypatch):
    members = [make_member(64, seed, epochs=20 if seed else 2) for seed in range(6)]
    expected = train_in_order(members, dtype="float64")
    limit_memory(monkeypatch, lambda size, steps: size <= 2 or steps < 16)
    results = train_in_order(members, dtype="float64")

    assert [trained.stack_size for trained in results] == [6, 2, 2, 1, 2, 2]
    for member, actual, wanted in zip(members, results, expected, strict=True):
        np.testing.assert_allclose(outputs(actual, member.x), outputs(wanted, member.x))


def test_a_member_too_large_for_memory_raises(monkeypatch):
    limit_memory(monkeypatch, lambda size, steps: False)
    with pytest.raises(MemoryError):
        train_in_order([make_member(64, epochs=1)] * 3, dtype="float64")


def test_the_steps_that_capturing_takes_do_not_count_as_training(monkeypatch):
    stack_on_the_cpu(monkeypatch)
    members = [make_member(100, 1, epochs=5, n_valid=9), make_member(99, epochs=3, weight_decay=1)]
    expected = train_in_order(members)

    class Captured(stack.StackedTrainer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self._capture()

    monkeypatch.setattr(stack, "captured", lambda work: (work(), work)[1])
    monkeypatch.setattr(stack, "StackedTrainer", Captured)
    for member, actual, wanted in zip(members, train_in_order(members), expected, strict=True):
        assert_same_result(actual, wanted, member.x)


@pytest.mark.cuda
@needs_card
def test_a_stack_too_large_for_the_card_is_split():
    members = [make_member(64, seed, hidden=(1024, 1024), epochs=20) for seed in range(32)]
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e9 / torch.cuda.mem_get_info()[1])
    try:
        results = train_in_order(members, device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert all(each.stack_size < 32 for each in results)
    assert all(each.history["train_accuracy"][-1] > 0.9 for each in results)


@pytest.mark.cuda
@needs_card
def test_the_largest_stack_trains_on_the_card():
    members = [make_member(64, hidden=(51, 8), epochs=2, n_valid=200)] * (65_535 // 51)
    results = train_in_order(members, device="cuda", dtype="float64")
    [expected] = train_in_order(members[:1], dtype="float64")
    assert results[-1].stack_size == len(members)
    assert results[-1].history["valid_loss"] == pytest.approx(expected.history["valid_loss"])


@pytest.mark.cuda
@needs_card
def test_cuda_repeats_itself():
    members = [make_member(100 * seed, seed, n_valid=40) for seed in (1, 2, 3)]
    first, second = (train_in_order(members, device="cuda") for _ in range(2))
    for member, one, other in zip(members, first, second, strict=True):
        assert one.device == "cuda"
        assert_same_result(one, other, member.x)


@pytest.mark.parametrize("device", ["cuda:99", "tpu"])
def test_a_missing_device_is_named(device):
    with pytest.raises(InputError, match=device):
        trainer.warm_up(device)


def test_cuda_without_torch_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"python.* -m pip install torch$"):
        trainer.warm_up("cuda")


def test_cuda_with_torchs_cpu_build_names_the_command_that_replaces_it(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(InputError, match=r"pip install --force-reinstall torch$"):
        trainer.warm_up("cuda")


@pytest.mark.parametrize("stacked", [False, True])
def test_the_callers_threads_and_denormals_are_intact_between_results(stacked, monkeypatch):
    if stacked:
        stack_on_the_cpu(monkeypatch)
    threads = torch.get_num_threads()
    with torch.no_grad():
        next(trainer.train([make_member(64, epochs=1), make_member(64, epochs=10)]))

    assert torch.get_num_threads() == threads
    assert sys.float_info.min / 2 > 0


def test_a_saved_network_predicts_the_same():
    member = make_member(70, epochs=2)
    network = train_in_order([member])[0].network
    loaded = skops.io.loads(skops.io.dumps(network), trusted=[Network])
    np.testing.assert_array_equal(loaded.predict_proba(member.x), network.predict_proba(member.x))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden", []),
        ("hidden", [8, 0]),
        ("hidden", "8"),
        ("learning_rate", 0),
        ("learning_rate", float("inf")),
        ("weight_decay", "much"),
        ("batch_size", 1),
        ("epochs", 2.5),
        ("patience", True),
        ("max_epochs", None),
        ("validation_share", 1),
    ],
)
def test_a_bad_setting_is_named_with_its_value(name, value):
    with pytest.raises(InputError) as raised:
        Settings(**{"hidden": (8,), name: value})
    assert str(raised.value).startswith(name)
    assert str(raised.value).endswith(repr(value))


def test_a_list_of_widths_becomes_a_tuple():
    assert Settings([8, 4]).hidden == (8, 4)


@pytest.mark.parametrize("name", ["y", "weight", "y_valid"])
def test_a_member_refuses_columns_of_the_wrong_length(name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        replace(make_member(10, n_valid=5), **{name: np.ones(1)})


@pytest.mark.parametrize("code", [-1, 3])
def test_a_member_refuses_a_class_that_it_has_no_output_for(code):
    with pytest.raises(ValueError, match="class codes below 3"):
        replace(make_member(10, n_valid=5), y_valid=np.full(5, code))
