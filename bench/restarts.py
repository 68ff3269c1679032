"""How long a listing and a send pause while the daemon is upgraded or killed."""

import os
import signal
import statistics
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import mounts
import processes
import trees
from measure import command, duration, row, table, timed
from mounts import Mount

COUNT = 100_000
ROUNDS = 10
# The new daemon may go on working after it has answered.
AFTERMATH = 0.5
PATIENCE = 60


def list_inbox(top: Path) -> None:
    os.listdir(top / "quiet/inbox")


def send(top: Path) -> None:
    (top / "@alice/bob/inbox/note.md").write_text("hi\n")


def probe(work: Callable[[Path], None], top: Path, running: Path) -> tuple[float, list[str]]:
    """The longest time until the work succeeded, and each failure."""
    longest, failures, since = 0.0, [], time.perf_counter()
    while running.exists():
        try:
            work(top)
        except OSError as error:
            failures.append(f"{work.__name__}: {error.strerror}")
            if time.perf_counter() - since > PATIENCE:
                raise
            continue
        longest = max(longest, time.perf_counter() - since)
        time.sleep(0.002)
        since = time.perf_counter()
    return max(longest, time.perf_counter() - since), failures


def upgrade(mount: Mount) -> None:
    command("st", "mount", "--upgrade", mount.path)()


def kill(mount: Mount) -> None:
    os.kill(mount.pid, signal.SIGKILL)


def await_successor(mount: Mount) -> None:
    former, deadline = mount.pid, time.monotonic() + PATIENCE
    while mount.pid == former:
        if time.monotonic() > deadline:
            raise RuntimeError("no other daemon took over")
        try:
            mount.pid = int((mount.path / ".st/pid").read_text())
        except OSError:
            time.sleep(0.001)


def one_round(mount: Mount, restart: Callable[[Mount], None]) -> tuple[float, float, float, list[str]]:
    """The pause of a listing and of a send, the time until the new daemon answers, and the failures."""
    running = mount.path.with_name("running")
    running.touch()
    with ProcessPoolExecutor(max_workers=2) as pool:
        probes = [pool.submit(probe, work, mount.path, running) for work in (list_inbox, send)]
        try:
            time.sleep(AFTERMATH)
            took = timed(lambda: restart(mount)) + timed(lambda: await_successor(mount))
            mount.wait_for_index()
            time.sleep(AFTERMATH)
        finally:
            running.unlink()
    (listing, failed_listings), (sending, failed_sends) = (probe.result() for probe in probes)
    return listing, sending, took, failed_listings + failed_sends


def measure(root: Path, restart: Callable[[Mount], None], allowed: float, is_warm: bool) -> None:
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        rounds = []
        for _ in range(ROUNDS):
            # Each time, since a restart may make the kernel forget.
            if is_warm:
                command("sh", "-c", 'ls -l "$0"/agent-*/inbox "$0"/agent-*/archive', mount.path)()
            rounds.append(one_round(mount, restart))
        listings, sends, times, failures = zip(*rounds, strict=True)
        is_met = max(*listings, *sends) <= allowed and (restart is kill or not any(failures))
        row(
            f"{ROUNDS} {restart.__name__}s, {'after `ls -l` of every message' if is_warm else 'with a cold cache'}",
            duration(max(listings)),
            duration(max(sends)),
            ", ".join(f"{count} ({text})" for text, count in Counter(chain(*failures)).items()) or "0",
            f"{duration(allowed)}: {'yes' if is_met else 'missed'}",
            duration(statistics.median(times)),
            f"{processes.memory_mib(processes.parent(mount.pid)):.1f} MiB",
        )


def run(folder: Path) -> None:
    root = folder / "root"
    trees.team(root, COUNT)
    for agent in ("alice", "bob", "quiet"):
        for mailbox in ("inbox", "archive"):
            (root / agent / mailbox).mkdir(parents=True)
    for number in range(COUNT, COUNT + 10):
        trees.put(root / "quiet/inbox" / f"{trees.message_id(number)}.md", trees.text(number))
    os.sync()
    pauses = ("Longest listing", "Longest send", "Calls that failed", "Within")
    table(f"With {COUNT:,} messages", *pauses, "The command, or the restart, takes", "Keeper's memory")
    for restart, allowed in ((upgrade, 0.250), (kill, 1.0)):
        for is_warm in (False, True):
            measure(root, restart, allowed, is_warm)
