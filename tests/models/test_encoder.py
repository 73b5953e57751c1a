import numpy as np
import pandas as pd
import pytest
from helpers import make_mixed
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from stackdist.models import Encoder

MIXED = make_mixed(3000).dropna()
X, y = MIXED.drop(columns=["id", "amount", "target"]), MIXED.amount


@pytest.mark.parametrize(
    ("style", "model"), [("linear", Ridge()), ("trees", HistGradientBoostingRegressor())]
)
def test_every_kind_of_column_reaches_the_model(style, model):
    """Without any one of them the error would be over 0.45."""
    fitted = make_pipeline(Encoder(style, random_state=0), model).fit(X[:2400], y[:2400])
    assert np.std(fitted.predict(X[2400:]) - y[2400:]) < 0.4


@pytest.mark.parametrize("style", ["linear", "positive", "trees"])
def test_gaps_and_unseen_values_give_numbers(style):
    encoder = Encoder(style).fit(X[:300], y[:300])
    unseen = X[:1].assign(colour="mauve", shop="new", review="???", size=np.nan)
    gaps = X[:1].assign(colour=None, shop=None, day=None, review=None)
    for rows in (unseen, gaps):
        assert np.isfinite(encoder.transform(rows)).all()
    shouted = X[:9].assign(colour=X.colour.str.upper())
    np.testing.assert_equal(encoder.transform(shouted), encoder.transform(X[:9]))


def test_a_rows_own_target_is_not_in_its_categorys_mean():
    noise = np.random.default_rng(0).normal(size=2000)
    pairs = pd.DataFrame({"pair": [f"p{i // 2}" for i in range(2000)]})
    means = Encoder("trees").fit_transform(pairs, noise)[:, -1]
    assert abs(np.corrcoef(means, noise)[0, 1]) < 0.15


def test_numbers_with_a_stray_word_stay_numbers():
    cells = pd.DataFrame({"x": [*map(str, range(99)), "oops"]})
    assert Encoder("trees").fit_transform(cells)[:99, 0].tolist() == list(range(99))
