"""Running a part with another `st` and then with ours, and printing the figures of both side by side."""

import io
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from measure import row

SECONDS = {"s": 1, "ms": 1e-3, "µs": 1e-6}


def printed_rows(part: Callable[[], None]) -> list[list[str]]:
    with redirect_stdout(io.StringIO()) as output:
        part()
    return [re.split(r"(?<!\\)\|", line)[1:-1] for line in output.getvalue().splitlines()]


def seconds(cell: str) -> float:
    """The time that a cell starts with, or 0."""
    figure = re.match(r"([\d.]+) (s|ms|µs)\b", cell)
    return float(figure[1]) * SECONDS[figure[2]] if figure else 0


def both(theirs: str, ours: str) -> str:
    if theirs == ours:
        return ours
    ratio = f" **{seconds(ours) / seconds(theirs):.2f}**" if seconds(theirs) and seconds(ours) else ""
    return f"{theirs} → {ours}{ratio}"


def run(part: Callable[[], None], other: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="st-bench-") as folder:
        Path(folder, "st").symlink_to(other.resolve(strict=True))
        with patch.dict(os.environ, PATH=f"{folder}:{os.environ['PATH']}"):
            their_rows = printed_rows(part)
    for theirs, ours in zip(their_rows, printed_rows(part), strict=True):
        if ours:
            row(*(both(before.strip(), after.strip()) for before, after in zip(theirs, ours, strict=True)))
        else:
            print()
