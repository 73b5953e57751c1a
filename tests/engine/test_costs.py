"""Members that are left out for their cost, and options that no table excuses."""

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB

from stackdist import Dataset, InputError, Member, plan_stack
from stackdist.blend import ModelWeights

FIRST = {"nb": GaussianNB(), "linear": LogisticRegression()}
COSTLY = {"costly": Member(LogisticRegression(), max_seconds=1e-6)}


def test_a_layer_whose_members_are_all_left_out_is_passed_over(stack):
    run = stack([FIRST, COSTLY, {"top": ModelWeights()}])
    assert [member.layer for member in run.members] == [1, 1, 2] and list(run.weights) == [*FIRST]
    with pytest.raises(InputError, match=r"last layer has no members.*max_seconds"):
        stack([FIRST, COSTLY])


@pytest.mark.parametrize("option", [{"max_seconds": 0}, {"max_megabytes": "1"}, {"gpu": True}])
def test_optional_excuses_no_mistake(stack, option):
    with pytest.raises(InputError, match=next(iter(option))):
        stack([FIRST | {"other": Member(GaussianNB(), optional=True, **option)}])


def test_the_cost_counts_a_refit_that_the_folds_call_for(train):
    data = Dataset.from_frame(train, "target")
    most = 1.2 * plan_stack([{"nb": GaussianNB()}], data, cv=2)[0].seconds
    layers = [FIRST | {"capped": Member(GaussianNB(), max_seconds=most)}]
    for cv, kept in [(KFold(2), True), (ShuffleSplit(2, test_size=0.5, random_state=0), False)]:
        assert ("capped" in [step.name for step in plan_stack(layers, data, cv=cv)]) == kept
