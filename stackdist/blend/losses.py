"""Each loss as a view of a block and a part: that block's terms of sums over all rows.

A view holds what does not change while fitting. Gradients are exact, and all is in float64.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from stackdist.blend.blocks import Block
from stackdist.tables.probabilities import FLOOR

COLLAPSE = -0.99  # A row whose probability falls so far takes many Newton steps to recover.


def truth(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Each member's probability of the true class (n, M), which is all that log loss reads."""
    chosen = block.values[np.arange(len(block.y)), :, block.y]
    return np.maximum(chosen, FLOOR, dtype=np.float64, order="F"), block.share


def residuals(block: Block) -> tuple[np.ndarray, np.ndarray]:
    return block.values[:, :, 0] - block.y[:, None], block.share


def gram(view: tuple) -> tuple[np.ndarray]:
    """(M, M). For residuals, a mixture's squared error is `w @ gram @ w`."""
    columns, share = view
    return ((columns * share[:, None]).T @ columns,)  # BLAS's symmetric product is slow when thin.


class Survey(NamedTuple):
    """A step in a mixture's weights, and its log loss's derivatives where the step ends."""

    collapsed: int  # rows
    gain: float  # how far the loss falls
    slope: float  # how far it would fall if it were straight
    pull: np.ndarray  # (M,) minus the gradient. At the optimum no entry is above 1.
    hessian: np.ndarray  # (M, M)


def mixture(view: tuple, weights: np.ndarray, step: np.ndarray | None) -> Survey:
    columns, share = view
    blend, line = columns @ weights, (0, 0.0, 0.0)
    if step is not None:
        change = np.maximum((columns @ step) / blend, COLLAPSE)
        line = int((change == COLLAPSE).sum()), share @ np.log1p(change), share @ change
        blend *= 1 + change
    pulls = share / blend
    return Survey(*line, pulls @ columns, *gram((columns, pulls / blend)))


def next_log_losses(view: tuple, counts: np.ndarray, bag: np.ndarray) -> tuple[np.ndarray]:
    """The loss with each member of `bag` added once more to a mean of picks."""
    columns, share = view
    sums = (columns if len(bag) == len(counts) else columns[:, bag]) + (columns @ counts)[:, None]
    return (share.sum() * np.log(counts.sum() + 1) - share @ np.log(sums, out=sums),)


def by_class(block: Block) -> tuple:
    """Every probability (n, M * K), and the same with all but the true class's taken out."""
    n_rows, n_members, n_classes = block.values.shape
    every = np.maximum(block.values, FLOOR, dtype=np.float64).reshape(-1, n_members * n_classes)
    places = block.y[:, None] + np.arange(n_members, dtype=np.int32) * n_classes
    starts = np.arange(n_rows + 1, dtype=np.int32) * n_members
    true = sparse.csr_array((truth(block)[0].ravel(), places.ravel(), starts), every.shape)
    return every, true, true.T, block.share  # Transposing takes as long as a product.


def rescaled(view: tuple, weights: np.ndarray, curvature: bool = False) -> tuple:
    """Log loss and gradient for weights (M * K,) by member and class, rows rescaled to sum to 1.

    Or the sum of the rows' gradients' squares, which is the Hessian if the blend is calibrated.
    """
    every, true, transposed, share = view
    total, hit = every @ weights, true @ weights
    if curvature:
        return gram((every - true.toarray() * (total / hit)[:, None], share / total**2))
    return share @ np.log(total / hit), (share / total) @ every - transposed @ (share / hit)


def logs(values: np.ndarray, floor: Any) -> np.ndarray:
    return np.log(np.maximum(values, floor, dtype=np.float64))


def log_view(floor: Any, block: Block) -> Block:
    """With values (M, K, n), so that the sums over classes run along whole rows of memory."""
    return block._replace(values=np.ascontiguousarray(logs(block.values, floor).transpose(1, 2, 0)))


def pooled(view: Block, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Log loss and gradient of the softmax of a weighted sum of log probabilities."""
    loss, errors = _softmax_loss(np.tensordot(weights, view.values, 1), view)
    return loss, np.tensordot(view.values, errors, 2)


def matrix_scores(values: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Log probabilities (K, n) under `theta`: an inverse temperature, K biases, K * K mixings."""
    size = len(values)
    bias, mixing = theta[1 : size + 1], theta[size + 1 :].reshape(size, size)
    return theta[0] * values + mixing @ values + bias[:, None]


def matrix_scaled(view: Block, theta: np.ndarray) -> tuple[float, np.ndarray]:
    values = view.values[0]
    loss, errors = _softmax_loss(matrix_scores(values, theta), view)
    mixing = errors @ values.T
    return loss, np.concatenate([[mixing.trace()], errors.sum(axis=1), mixing.ravel()])


def log_odds(probabilities: np.ndarray, floor: float) -> np.ndarray:
    return logs(probabilities, floor) - logs(1 - probabilities, floor)


def odds_view(floor: float, block: Block) -> Block:
    """A single member's log odds (n, K), and which class each row is (n, K)."""
    odds = log_odds(block.values[:, 0], floor)
    return Block(odds, block.y[:, None] == np.arange(odds.shape[1]), block.share)


def sigmoid_scaled(view: Block, theta: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum of each class's loss against the rest, for K slopes and then K intercepts."""
    odds, hits, share = view
    slopes, intercepts = theta.reshape(2, -1)
    scores = odds * slopes + intercepts
    errors = expit(scores) - hits
    loss = share @ (np.logaddexp(0, scores) - hits * scores).sum(axis=1)
    return loss, np.concatenate([share @ (errors * odds), share @ errors])


def _softmax_loss(scores: np.ndarray, view: Block) -> tuple[float, np.ndarray]:
    """The loss of scores (K, n), and its gradient in them."""
    rows = np.arange(len(view.y))
    scores = scores - scores.max(axis=0)
    errors = np.exp(scores)
    totals = errors.sum(axis=0)
    errors *= view.share / totals
    errors[view.y, rows] -= view.share
    return view.share @ (np.log(totals) - scores[view.y, rows]), errors
