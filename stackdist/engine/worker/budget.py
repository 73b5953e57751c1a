"""Holding one task to its thread budget, and noting its CPU time and warnings."""

import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from joblib import parallel_config
from sklearn import config_context
from threadpoolctl import ThreadpoolController

from stackdist.engine.worker.traits import estimators_in, made_by, parameters
from stackdist.store.describe import THREAD_PARAMETERS
from stackdist.store.pickles import unpack


@dataclass
class Cost:
    cpu_seconds: float = 0.0
    seconds: float = 0.0  # on the clock, times its threads; never split among members
    warnings: list[str] = field(default_factory=list)


@contextmanager
def budget(threads: int, estimators: list[Any]) -> Iterator[Cost]:
    """Run the block on `threads` threads, whatever the estimators were told to use."""
    set_threads(threads, estimators)
    cost = Cost()
    # Another task may share the process, so its clock is read only where the thread's misses work.
    clock = time.thread_time if threads == 1 else time.process_time
    began, began_cpu = time.perf_counter(), clock()
    pools = _pools(len(sys.modules))
    with (
        _process.shared_by(cost, pools, threads),
        pools.select(user_api="openmp").limit(limits=threads),
        parallel_config(backend="threading", n_jobs=threads),
        config_context(working_memory=128),  # In MB. The usual 1,024 is for a single process.
    ):
        yield cost
    cost.seconds = (time.perf_counter() - began) * threads
    cost.cpu_seconds = min(clock() - began_cpu, cost.seconds)


def set_threads(threads: int, estimators: list[Any]) -> None:
    for outer in estimators:
        for each in estimators_in(outer):
            _set_threads(each, threads if each is outer else 1)


def configured(settings: dict[str, Any], task: Callable[..., Any], *arguments: Any) -> Any:
    """Run a task under the scikit-learn settings that its members were keyed with."""
    with config_context(**settings):
        return task(*arguments)


def shipped(settings: dict[str, Any], task: Callable[..., Any], first: Any, packed: bytes) -> Any:
    """The same, for arguments that carry the user's code."""
    return configured(settings, task, first, *unpack(packed))


@lru_cache(maxsize=1)
def _pools(n_modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small fit, and only an import brings new ones."""
    return ThreadpoolController()


def _set_threads(estimator: Any, threads: int) -> None:
    # scikit-learn reads None as "ask joblib", which gives the budget to the outermost loop only.
    ours = None if type(estimator).__module__.startswith("sklearn.") else threads
    if made_by(estimator) == "catboost":  # It lists only what was set, and is frozen once fitted.
        if not estimator.is_fitted():
            estimator.set_params(thread_count=threads)
    elif names := THREAD_PARAMETERS & parameters(estimator).keys():
        estimator.set_params(**dict.fromkeys(names, ours))


class _Process:
    """BLAS limits and warning filters are process-wide: the last task out restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._costs: dict[int, Cost] = {}
        self._undo = ExitStack()

    @contextmanager
    def shared_by(self, cost: Cost, pools: ThreadpoolController, threads: int) -> Iterator[None]:
        with self._lock:
            limit = pools.select(user_api="blas").limit(limits=threads)
            if not self._costs:
                self._undo.enter_context(limit)
                self._undo.enter_context(warnings.catch_warnings())
                warnings.showwarning = self._note
            self._costs[threading.get_ident()] = cost
        try:
            yield
        finally:
            with self._lock:
                del self._costs[threading.get_ident()]
                if not self._costs:
                    self._undo.close()

    def _note(self, message: Warning | str, category: type, *where: Any, **more: Any) -> None:
        text = f"{category.__name__}: {' '.join(str(message).split())[:300]}"
        cost = self._costs.get(threading.get_ident())
        # LightGBM makes up column names, and scikit-learn then misses them.
        if (
            cost
            and "but LGBM" not in text
            and text not in cost.warnings
            and len(cost.warnings) < 10
        ):
            cost.warnings.append(text)


_process = _Process()
