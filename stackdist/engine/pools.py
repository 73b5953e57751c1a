"""Workers that share a machine's cores and memory, and what the running jobs leave of those."""

import math
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

from stackdist.engine.needs import Needs


@dataclass(frozen=True)
class Pool:
    cores: int
    slots: dict[str, int]  # for jobs, by worker
    squeezes: bool  # whether each worker may take one more job than it has slots
    memory: float = math.inf
    gpu: bool = False

    def suits(self, needs: Needs) -> bool:
        enough = (needs.threads or 1) <= self.cores and needs.memory <= self.memory
        return enough and (self.gpu or not needs.gpu)

    def share(self, needs: Needs) -> float:
        """The cores that a job keeps from others that need the same."""
        return max(needs.threads or 1, self.cores * max(needs.memory / self.memory, needs.gpu))


class Room:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.cores, self.memory, self.gpu = pool, pool.cores, pool.memory, pool.gpu
        self.load = Counter[str]()  # jobs, by worker
        self.closed = False

    def take(self, worker: str, threads: int, needs: Needs, alone: bool) -> None:
        self.load[worker] += 1
        self.cores, self.memory = self.cores - threads, self.memory - needs.memory
        self.gpu, self.closed = self.gpu and not needs.gpu, self.closed or alone

    def holds(self, needs: Needs, alone: bool) -> bool:
        """All but the cores."""
        free = needs.memory <= self.memory and (self.gpu or not needs.gpu)
        return free and self.pool.suits(needs) and not (self.closed or (alone and self.load))

    def worker(self, extra: int = 0, but: Container[str] = ()) -> str | None:
        """The least busy one that has a slot."""
        open_ones = (w for w, slots in self.pool.slots.items() if self.load[w] < slots + extra)
        open_ones = (worker for worker in open_ones if worker not in but)
        return min(open_ones, key=self.load.__getitem__, default=None)
