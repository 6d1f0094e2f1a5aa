import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.models.ann.members import make_member
from wineeval.models.ann.estimators import AnnClassifier, AnnRegressor


@parametrize_with_checks([AnnClassifier(), AnnRegressor()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_it_learns_from_unscaled_columns_and_stops_early():
    member = make_member(900, n_classes=0)
    x = 1000 + member.x * np.logspace(-3, 3, 11)
    model = AnnRegressor(random_state=0).fit(x[:700], member.y[:700])

    assert model.score(x[700:], member.y[700:]) > 0.7
    assert len(model.history_["valid_loss"]) == model.n_epochs_ < model.max_epochs


def test_nothing_is_held_out_from_a_small_table_or_for_fixed_epochs():
    member = make_member(200)
    small = AnnClassifier(unvalidated_epochs=3).fit(member.x[:30], member.y[:30])
    fixed = AnnClassifier(epochs=2).fit(member.x, member.y)

    assert (small.n_epochs_, fixed.n_epochs_) == (3, 2)
    assert "valid_loss" not in small.history_ | fixed.history_


def test_a_class_of_one_row_is_trained_on():
    x, y = np.r_[np.zeros(99), 50.0][:, None], ["common"] * 99 + ["lone"]
    model = AnnClassifier(validation_share=0.9, max_epochs=1).fit(x, y)
    assert model.scaler_.mean_[0] > 0
