"""One XGBoost model trained by all workers together. Rows go from Zarr straight to the workers."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, wait
from distributed.comm import get_address_host
from xgboost import XGBModel
from xgboost import dask as dxgb
from xgboost.collective import Config

from stackdist.engine.schedule import Pool
from stackdist.engine.worker import blocks
from stackdist.engine.worker.fitting import Work
from stackdist.store.arrays import CHUNK_ROWS
from stackdist.store.pickles import unpack

SILENCE_SECONDS = 300  # A frozen worker would block the others for half an hour.


def train(client: Client, pools: Sequence[Pool], work: Work, n_columns: int) -> XGBModel:
    model = unpack(work.orders[0].payload)
    target = work.target
    n_present = len(np.unique(target.strata))
    workers = [worker for pool in pools for worker in pool.slots]
    n_rows = len(target.y)
    # Only workers that hold rows take part, so each is given some.
    n_blocks = min(n_rows, len(workers) * math.ceil(n_rows / len(workers) / CHUNK_ROWS))
    edges = np.linspace(0, n_rows, n_blocks + 1).astype(int).tolist()

    def array(read: Callable[..., np.ndarray], shape: tuple[int, ...], dtype: Any) -> da.Array:
        spans = list(itertools.pairwise(edges))
        futures = [
            client.submit(read, work, *span, workers=[at], allow_other_workers=True, pure=False)
            for span, at in zip(spans, itertools.cycle(workers))
        ]
        wait(futures)
        return da.concatenate(
            [
                da.from_delayed(future, (stop - start, *shape), dtype)
                for future, (start, stop) in zip(futures, spans, strict=True)
            ]
        )

    params = {k: v for k, v in model.get_xgb_params().items() if v is not None and k != "n_jobs"}
    params["nthread"] = min(max(1, pool.cores // len(pool.slots)) for pool in pools)
    if n_present > 2:
        params |= {"objective": "multi:softprob", "num_class": n_present}
    # The tracker runs on the scheduler, and XGBoost would guess its host.
    host = get_address_host(client.scheduler_info()["address"])
    with client.as_current():
        X = array(blocks.features, (n_columns,), np.float32)
        y = array(blocks.labels, (), target.gapless().dtype)
        more = {"missing": model.missing}
        more |= {} if target.weights is None else {"weight": array(blocks.weights, (), float)}
        booster = dxgb.train(
            client,
            params,
            dxgb.DaskQuantileDMatrix(client, X, y, max_bin=model.max_bin, **more)
            if model.tree_method in (None, "auto", "hist") and model.booster != "gblinear"
            else dxgb.DaskDMatrix(client, X, y, **more),
            model.get_num_boosting_rounds(),
            callbacks=model.callbacks,
            coll_cfg=Config(tracker_host_ip=host, timeout=SILENCE_SECONDS),
        )["booster"]
    model.load_model(booster.save_raw())
    return model
