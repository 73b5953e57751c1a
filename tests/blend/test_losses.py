from functools import partial

import numpy as np
import pytest
from helpers import make_members
from scipy.optimize import approx_fprime

from stackdist.blend import losses
from stackdist.blend.blocks import Block


@pytest.mark.parametrize(
    ("view", "part", "n_members", "size"),
    [
        (losses.by_class, losses.rescaled, 4, 12),
        (partial(losses.log_view, 1e-6), losses.pooled, 4, 4),
        (partial(losses.log_view, 1e-6), losses.matrix_scaled, 1, 13),
        (partial(losses.odds_view, 1e-6), losses.sigmoid_scaled, 1, 6),
    ],
)
def test_gradients_are_exact_and_blocks_add_up(view, part, n_members, size):
    rng = np.random.default_rng(0)
    members, y = make_members(rng, 50, n_members, 3, [1])
    block = Block(np.stack(members, axis=1), y, rng.dirichlet(np.ones(50)))
    point = rng.uniform(0.2, 1, size)
    loss, gradient = part(view(block), point)
    numeric = approx_fprime(point, lambda at: part(view(block), at)[0])
    np.testing.assert_allclose(gradient, numeric, atol=1e-5)
    halves = [part(view(Block(*(a[rows] for a in block))), point) for rows in np.s_[:20, 20:]]
    assert halves[0][0] + halves[1][0] == pytest.approx(loss)
    np.testing.assert_allclose(halves[0][1] + halves[1][1], gradient)
