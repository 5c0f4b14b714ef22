"""One worker's fair share of a shared crawl, given what the others have reported."""

from math import ceil
from typing import NamedTuple


class Worker(NamedTuple):
    id: int
    hosts: int
    demand: int
    slots: int
    quota: int


def of_hosts(worker: int, others: list[Worker], hosts: int, concurrency: int) -> int:
    if sum(other.id < worker for other in others) >= concurrency:
        return 0  # there is no slot for it, so it stands by
    return ceil(hosts / min(len(others) + 1, concurrency))


def surplus(held: int, share: int, others: list[Worker]) -> int:
    """How many of its hosts it should hand over. A small gap is not worth that."""
    gap = held - min(other.hosts for other in others)
    if share == 0 or gap > max(1, share // 5):
        return max(0, held - share)
    return 0


def of_slots(worker: int, others: list[Worker], demand: int, concurrency: int) -> int:
    """One for each worker that has hosts, and the rest in proportion to their demand."""
    if not demand:
        return 0
    demands = {other.id: other.demand for other in others if other.demand}
    demands[worker] = demand
    spare, total = max(0, concurrency - len(demands)), sum(demands.values())
    before = sum(size for each, size in demands.items() if each < worker)
    share = 1 + spare * (before + demand) // total - spare * before // total
    return max(0, min(share, concurrency - sum(other.slots for other in others)))
