"""How soon `st top` draws, and what it costs while nothing happens."""

import os
import pty
import select
import statistics
import subprocess
import termios
import time
from pathlib import Path

import processes
import trees
from measure import duration, row, table

COUNT = 100_000
ROUNDS = 5
IDLE_SECONDS = 3
# The footer, a member's status, and a thread's subject.
STAGES = [b"quit", b"offline", b"topic"]


def open_once(root: Path) -> list[float]:
    """The seconds until each stage is on the screen, the CPU seconds used when idle, and the memory."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    environment = {**os.environ, "ST_ROOT": str(root), "TERM": "xterm"}
    start = time.perf_counter()
    with subprocess.Popen(
        ["st", "top"], stdin=terminal, stdout=terminal, env=environment, start_new_session=True
    ) as top:
        try:
            output = b""
            seen: dict[bytes, float] = {}
            while len(seen) < len(STAGES):
                if not select.select([screen], [], [], 60)[0]:
                    raise RuntimeError(f"st top stopped after {output!r}")
                output += os.read(screen, 1 << 16)
                seen = {stage: time.perf_counter() - start for stage in STAGES if stage in output} | seen
            time.sleep(0.5)
            before = processes.cpu_seconds(top.pid)
            time.sleep(IDLE_SECONDS)
            return [
                *(seen[stage] for stage in STAGES),
                processes.cpu_seconds(top.pid) - before,
                processes.memory_mib(top.pid),
            ]
        finally:
            top.terminate()
            os.close(screen)
            os.close(terminal)


def run(folder: Path) -> None:
    table("`st top`, 100,000 messages", "First screen", "Members", "Threads", f"CPU in {IDLE_SECONDS} s idle", "Memory")
    for label, make in [("200 agents", trees.team), ("one inbox", trees.one_inbox)]:
        root = folder / make.__name__
        make(root, COUNT)
        *times, memory = (
            statistics.median(column) for column in zip(*(open_once(root) for _ in range(ROUNDS)), strict=True)
        )
        row(label, *map(duration, times), f"{memory:.0f} MiB")
