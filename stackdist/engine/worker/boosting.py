"""The tasks by which workers train one XGBoost model together, each on a share of the rows.

Rows go from the store into XGBoost's bins block by block. Bins that memory cannot hold go to disk.
"""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xgboost
from scipy import sparse
from xgboost.collective import CommunicatorContext
from xgboost.tracker import RabitTracker

from stackdist.engine.worker import streaming
from stackdist.engine.worker.budget import budget
from stackdist.engine.worker.preparing import Prepared
from stackdist.engine.worker.traits import steps_and_head, uses_bins
from stackdist.engine.worker.work import Work
from stackdist.store.pickles import unpack

SILENCE_SECONDS = 300  # A frozen worker would block the others for half an hour.


@dataclass(frozen=True)
class Begun:
    tracker: dict[str, Any]  # how to reach it
    steps: streaming.Steps


def begin(work: Work, threads: int, host: str, n_shares: int) -> Begun:
    """Start the tracker, through which the shares find each other. It would guess its `host`."""
    steps, _ = steps_and_head(unpack(work.orders[0].payload))
    with budget(threads, steps):
        fitted = streaming.fit_steps(work, steps)
    tracker = RabitTracker(n_shares, host, sortby="task", timeout=SILENCE_SECONDS)
    tracker.start()
    begun = Begun(tracker.worker_args(), fitted)
    threading.Thread(target=_outlast, args=[tracker], daemon=True).start()
    return begun


def train(work: Work, threads: int, share: int, n_shares: int, begun: Begun) -> Prepared | None:
    """The first share returns the model."""
    _, model = steps_and_head(unpack(work.orders[0].payload))
    params = {k: v for k, v in model.get_xgb_params().items() if v is not None and k != "n_jobs"}
    if (n_present := len(np.unique(work.target.strata))) > 2:
        params |= {"objective": "multi:softprob", "num_class": n_present}
    joining = {"dmlc_task_id": f"{share:09}", "dmlc_timeout": SILENCE_SECONDS, **begun.tracker}
    with (
        TemporaryDirectory(prefix="stackdist-") as scratch,
        budget(threads, steps := list(begun.steps.fitted)) as cost,
        xgboost.config_context(verbosity=0),
        CommunicatorContext(**joining),
    ):
        booster = xgboost.train(
            params | {"nthread": threads},
            _matrix(
                work, model, begun.steps, streaming.places(work, share, n_shares), threads, scratch
            ),
            model.get_num_boosting_rounds(),
            callbacks=model.callbacks,
        )
        model.load_model(booster.save_raw())
        del booster  # It holds files in the scratch folder.
    model.set_params(n_jobs=threads)
    cost.cpu_seconds, cost.seconds = cost.cpu_seconds * n_shares, cost.seconds * n_shares
    return None if share else Prepared(steps, None, None, None, cost, model)


def _matrix(
    work: Work,
    model: Any,
    steps: streaming.Steps,
    blocks: list[np.ndarray],
    threads: int,
    scratch: str,
) -> xgboost.DMatrix:
    labels, weights = (target := work.target).gapless(), target.weights

    def read(blocks: list[np.ndarray]) -> Iterator[dict[str, Any]]:
        for X, block in streaming.batches(work, steps, blocks):
            weight = None if weights is None else weights[block]
            rows = X.to_numpy(np.float32, na_value=np.nan) if hasattr(X, "to_numpy") else X
            yield {"data": rows, "label": labels[block], "weight": weight}

    options = {"missing": model.missing, "nthread": threads}
    if not uses_bins(model):
        return xgboost.DMatrix(**next(read([np.concatenate(blocks)])), **options)
    # Decided alike on every worker, whose kinds of matrix must agree. A bin takes up to two bytes.
    cells = sum(map(len, blocks)) * next(read([blocks[0][:1]]))["data"].shape[1]
    too_many = np.array([2 * cells > work.spare_bytes], np.int32)
    options["max_bin"] = model.max_bin
    if not xgboost.collective.allreduce(too_many, xgboost.collective.Op.MAX).any():
        return xgboost.QuantileDMatrix(_Batches(lambda: read(blocks), None), **options)
    # The bins' edges come from a sample: a sketch of all the rows takes megabytes for each column.
    sample = list(read([block[:: math.ceil(cells / streaming.SAMPLE_CELLS)] for block in blocks]))
    edges = xgboost.QuantileDMatrix(_Batches(lambda: iter(sample), None), **options)
    sample.clear()
    batches = _Batches(lambda: _pages(read(blocks), work.spare_bytes // 3), f"{scratch}/bins")
    return xgboost.ExtMemQuantileDMatrix(batches, ref=edges, **options)


def _pages(batches: Iterator[dict[str, Any]], least_bytes: int) -> Iterator[dict[str, Any]]:
    """Fewer and larger, since XGBoost keeps megabytes in memory for each one on disk."""
    held: list[dict[str, Any]] = []
    for batch in batches:
        if sparse.issparse(batch["data"]):
            yield batch
            continue
        held.append(batch)
        if sum(each["data"].nbytes for each in held) >= least_bytes:
            yield _emptied(held)
    if held:
        yield _emptied(held)


def _emptied(held: list[dict[str, Any]]) -> dict[str, Any]:
    names = [name for name, values in held[0].items() if values is not None]
    joined = {name: np.concatenate([each[name] for each in held]) for name in names}
    held.clear()
    return joined


class _Batches(xgboost.DataIter):
    def __init__(self, read: Callable[[], Iterator[dict[str, Any]]], cache: str | None) -> None:
        super().__init__(cache_prefix=cache, on_host=False)
        self._read, self._left = read, read()

    def next(self, input_data: Callable[..., None]) -> bool:
        if batch := next(self._left, None):
            input_data(**batch)
        return batch is not None

    def reset(self) -> None:
        self._left = self._read()


def _outlast(tracker: RabitTracker) -> None:
    with contextlib.suppress(ValueError):  # The shares report what went wrong.
        tracker.wait_for()
