"""Times several things in turn, so that all meet the same machine."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

Repeat = Callable[[int], object]  # does the work that many times
Key = TypeVar("Key", bound=Hashable)

BATCH_SECONDS = 0.0005
TURNS = 8


@dataclass
class Engine:
    repeat: Repeat
    outputs: Callable[[], list[Any]]
    feed: Callable[[list[Any]], None]  # sets the inputs, in the model's order


def repeated(call: Callable[[], object]) -> Repeat:
    def repeat(count: int) -> None:
        for _ in range(count):
            call()

    return repeat


def feeder(setters: list[Callable[[Any], object]]) -> Callable[[list[Any]], None]:
    def feed(arrays: list[Any]) -> None:
        for setter, array in zip(setters, arrays, strict=True):
            setter(array)

    return feed


def batch_seconds(repeat: Repeat, count: int) -> float:
    start = time.perf_counter()
    repeat(count)
    return time.perf_counter() - start


def batch_size(repeat: Repeat) -> int:
    count = 1
    while count < 1 << 24 and min(batch_seconds(repeat, count) for _ in range(3)) < BATCH_SECONDS:
        count *= 2
    return count


def fastest(work: Mapping[Key, Repeat], seconds: float, rest: float = 0) -> dict[Key, float]:
    """The time of one run in each one's fastest batch. They share `seconds`, and a turn starts after `rest`."""
    counts = {key: batch_size(repeat) for key, repeat in work.items()}
    best = dict.fromkeys(work, float("inf"))
    for _ in range(TURNS):
        for key, repeat in work.items():
            time.sleep(rest)
            end = time.perf_counter() + seconds / TURNS / len(work)
            batches = 0
            while batches < 2 or time.perf_counter() < end:  # the first fills the caches
                taken = batch_seconds(repeat, counts[key])
                best[key] = min(best[key], taken / counts[key])
                if taken < BATCH_SECONDS / 4:  # the size was chosen while a thread was slow to wake
                    counts[key] = batch_size(repeat)
                batches += 1
    return best
