"""Timing things by turns, and printing the results as tables."""

import os
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

Trial = Callable[[], float]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*words: str | Path, codes: tuple[int, ...] = (0,), **variables: str) -> Trial:
    """A trial that runs a program with its output thrown away."""
    arguments = [shutil.which(str(words[0])) or str(words[0]), *map(str, words[1:])]
    environment = {**os.environ, **variables}
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]

    def run() -> None:
        _, status = os.waitpid(os.posix_spawn(arguments[0], arguments, environment, file_actions=quiet), 0)
        if os.waitstatus_to_exitcode(status) not in codes:
            raise RuntimeError(f"{arguments} ended with status {status}")

    return lambda: timed(run)


def by_turns(rounds: int, *trials: Trial, warm_ups: int = 2) -> list[float]:
    """The median time of each trial."""
    times = [[trial() for trial in trials] for _ in range(warm_ups + rounds)]
    return [statistics.median(column) for column in zip(*times[warm_ups:], strict=True)]


def percentile_99(times: list[float]) -> float:
    return sorted(times)[len(times) * 99 // 100]


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    row(*("---" for _ in headings))
