import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import skops.io
import torch

from tests.models.ann.members import assert_same_result, make_member, outputs, train_in_order
from tests.running import evaluate
from wineeval.errors import InputError
from wineeval.models.ann import devices, loop, trainer
from wineeval.models.ann.batches import BatchStream
from wineeval.models.ann.network import Network
from wineeval.models.ann.spec import Settings
from wineeval.models.ann.stack import Stack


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


def test_stacks_form_by_shape_and_stay_within_the_cache(monkeypatch):
    members = [
        make_member(70, epochs=1),
        make_member(90, epochs=2, learning_rate=0.1, weight_decay=0.1),
        make_member(70, epochs=1, n_features=4),
        make_member(70, epochs=1, batch_size=32),
        *[make_member(70, epochs=1, n_classes=0)] * 5,
    ]
    assert [each.stack_size for each in train_in_order(members)] == [2, 2, 1, 1, 5, 5, 5, 5, 5]
    monkeypatch.setattr(trainer, "_CPU_STACK_FLOATS", 100_000)
    assert [each.stack_size for each in train_in_order(members)] == [2, 2, 1, 1, 3, 3, 3, 2, 2]


def test_a_short_member_is_yielded_first_and_time_is_shared_by_steps(monkeypatch):
    ticks = iter(range(100))
    monkeypatch.setattr(loop, "clock", lambda _: next(ticks))
    members = [make_member(64, epochs=128), make_member(64, epochs=64)]
    # Setting up and each of the two rounds take one tick.
    assert [(i, each.seconds) for i, each in trainer.train(members)] == [(1, 1.0), (0, 2.0)]


def test_progress_rises_to_one(monkeypatch):
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_REPORTS", 0)
    shares = []
    members = [make_member(300, n_valid=50), make_member(20, epochs=200)]
    train_in_order(members, on_progress=shares.append)

    assert shares == sorted(shares)
    assert 0 < shares[0] < 0.5
    assert shares[-2:] == [1, 1]


def limit_memory(monkeypatch, fits):
    """Make a round run out of memory unless `fits(members in the stack, steps done)`."""
    run_round = loop.StackLoop.run_round

    def limited(self):
        if not fits(len(self.courses), self._steps_done):
            raise torch.OutOfMemoryError
        return run_round(self)

    monkeypatch.setattr(loop.StackLoop, "run_round", limited)


def test_running_out_of_memory_splits_the_unfinished_members(monkeypatch):
    members = [make_member(64, seed, epochs=100 if seed else 2) for seed in range(6)]
    expected = train_in_order(members)
    limit_memory(monkeypatch, lambda size, steps: size <= 2 or steps == 0)
    results = train_in_order(members)

    assert [trained.stack_size for trained in results] == [6, 2, 2, 1, 2, 2]
    for member, actual, wanted in zip(members, results, expected, strict=True):
        assert_same_result(actual, wanted, member.x)


def test_a_member_too_large_for_memory_raises(monkeypatch):
    limit_memory(monkeypatch, lambda size, steps: False)
    with pytest.raises(torch.OutOfMemoryError):
        train_in_order([make_member(64, epochs=1)] * 3)


def test_a_replayed_step_trains_like_a_direct_one_and_is_recaptured(monkeypatch):
    members = [make_member(100, 1, epochs=5, weighted=True), make_member(100, 2, epochs=60)]
    expected = train_in_order(members)
    captured_sizes = []

    def capture(work):
        work()  # as the warm-up before a real capture does
        return work

    def replayed(stack: Stack, example):
        captured_sizes.append(stack.size)
        return devices.ReplayedStep(stack, example, capture)

    monkeypatch.setattr(loop, "fastest_step", replayed)
    for member, actual, wanted in zip(members, train_in_order(members), expected, strict=True):
        assert_same_result(actual, wanted, member.x)
    assert captured_sizes == [2, 1]


@pytest.mark.cuda
@pytest.mark.skipif(not trainer.cuda_available(), reason="no CUDA card")
def test_cuda_repeats_itself_and_its_steps_never_wait_for_the_host(monkeypatch):
    replay = devices.ReplayedStep.__call__

    def strictly(*arguments):
        torch.cuda.set_sync_debug_mode("error")
        try:
            replay(*arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(devices.ReplayedStep, "__call__", strictly)
    members = [make_member(100 * seed, seed, n_valid=40) for seed in (1, 2, 3)]
    first, second = (train_in_order(members, device="cuda") for _ in range(2))
    for member, one, other in zip(members, first, second, strict=True):
        assert one.device == "cuda"
        assert_same_result(one, other, member.x)


@pytest.mark.parametrize("device", ["cuda:99", "tpu"])
def test_a_missing_device_is_named(device):
    with pytest.raises(InputError, match=device):
        trainer.warm_up(device)


def test_the_callers_torch_state_is_intact_between_results():
    threads = torch.get_num_threads()
    next(trainer.train([make_member(64, epochs=1), make_member(64, epochs=100)]))

    assert torch.get_num_threads() == threads
    assert not torch.is_inference_mode_enabled()
    assert sys.float_info.min / 2 > 0


def test_a_saved_network_predicts_the_same():
    member = make_member(70, epochs=2)
    network = train_in_order([member])[0].network
    loaded = skops.io.loads(skops.io.dumps(network), trusted=[Network])
    np.testing.assert_array_equal(loaded.predict_proba(member.x), network.predict_proba(member.x))


def test_torch_is_imported_only_to_train_and_dynamo_never():
    script = """
import sys
import wineeval.models.ann.estimators
assert "torch" not in sys.modules
from wineeval.models.ann.trainer import warm_up
warm_up()
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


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
