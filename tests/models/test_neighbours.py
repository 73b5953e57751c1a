import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from stackdist.models.neighbours import Neighbours, Search, Vote, nearest_in_subsets


def naive(rows, queries, k):
    return np.square(rows - queries[:, None]).sum(axis=2).argsort(axis=1, kind="stable")[:, :k]


@given(
    seed=st.integers(0, 999),
    columns=st.sampled_from([1, 3, 20]),
    levels=st.sampled_from([1, 2, 5, 1000]),
    offset=st.sampled_from([0, 0.1, 1e9]),
    k=st.integers(1, 20),
)
def test_the_shared_search_equals_a_naive_one_with_ties(seed, columns, levels, offset, k):
    rng = np.random.default_rng(seed)
    rows, queries = (rng.integers(levels, size=(n, columns)) * 0.3 + offset for n in (200, 30))
    rows[0] -= offset  # An outlier, so that centring cannot remove the rounding.
    subsets = [rng.random(200) < 0.8, rows[:, 0] <= np.median(rows[:, 0]), np.arange(200) < 25]
    answers = list(nearest_in_subsets(rows, subsets, queries, k))
    assert len(answers) == 3
    for number, found, _ in answers:
        inside = np.flatnonzero(subsets[number])
        np.testing.assert_array_equal(found, inside[naive(rows[inside], queries, k)])


@given(
    seed=st.integers(0, 999),
    levels=st.sampled_from([2, 5, 1000]),
    spread=st.sampled_from([0, 1e3, 1e6, 1e30]),
    unit=st.sampled_from([1e-30, 0.3, 1e30]),
)
def test_the_float32_shortlist_never_changes_the_answer(seed, levels, spread, unit):
    rng = np.random.default_rng(seed)
    rows = rng.integers(levels, size=(1019, 20)).astype(float)
    rows[:, 0] += spread * rng.integers(-1, 2, size=len(rows))  # Clusters far from the centre.
    queries, rows = np.split(rows * unit, [20])
    np.testing.assert_array_equal(Search(rows, 5).nearest(queries)[0], naive(rows, queries, 5))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_votes_equal_scikit_learns_where_there_are_no_ties(weights):
    rng = np.random.default_rng(0)
    rows, codes = rng.normal(size=(100, 4)), rng.integers(3, size=100)
    queries = np.vstack([rng.normal(size=(20, 4)), rows[:3]])
    expected = KNeighborsClassifier(7, weights=weights).fit(rows, codes).predict_proba(queries)
    vote = Vote(7, weights)
    (found,) = Neighbours(rows, codes, vote).predict_votes(queries, [vote])
    np.testing.assert_allclose(found, expected, atol=1e-12)
