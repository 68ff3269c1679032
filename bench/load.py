"""What waiting and being refused cost, and how soon changes from below show."""

import os
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

import mounts
import trees
from measure import by_turns, command, duration, percentile_99, row, table
from mounts import Mount

WAITERS = 500
REFUSALS = 100_000
IDLE_SECONDS = 10


def wake_up(mount: Mount, waited: str, send_as: str) -> float:
    """From just before a message's `close` until a blocked read returns."""
    woken: list[float] = []

    def wait() -> None:
        (mount.path / ".st" / waited).read_text()
        woken.append(time.perf_counter())

    waiter = threading.Thread(target=wait)
    waiter.start()
    inbox = mount.path / "carol" / "inbox"
    with (inbox / send_as).open("w") as draft:
        draft.write("hello\n")
        draft.flush()
        time.sleep(0.02)
        start = time.perf_counter()
    waiter.join()
    for message in inbox.iterdir():
        message.rename(inbox.with_name("archive") / message.name)
    return woken[0] - start


def waiting(mount: Mount) -> None:
    readers = [subprocess.Popen(["cat", mount.path / ".st/wait/dave"]) for _ in range(WAITERS)]
    try:
        time.sleep(2)
        before = mount.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        row(f"CPU in {IDLE_SECONDS} idle seconds with {WAITERS} waiters", duration(mount.cpu_seconds() - before))
        parents = [trees.message_id(number * trees.THREAD + trees.THREAD - 1) for number in range(200)]
        for name, times in {
            "`.st/wait/`": [wake_up(mount, "wait/carol", "note.md") for _ in parents],
            "`.st/reply/`": [wake_up(mount, f"reply/{parent}", f"re-{parent}.md") for parent in parents],
        }.items():
            figures = f"{duration(statistics.median(times))}, {duration(percentile_99(times))}"
            row(f"From a durable send's `close` until {name} wakes: median, 99th percentile", figures)
    finally:
        for reader in readers:
            reader.terminate()
            reader.wait()


def refusing(mount: Mount) -> None:
    listing = command("ls", mount.path / "carol/archive")
    [quiet], before = by_turns(200, listing), mount.memory_mib()
    # Each name differs, so that none is folded.
    loop = f'for ((n = 0; n < {REFUSALS}; n++)); do echo x > "$0/bob/inbox/$n.txt"; done'
    flood = subprocess.Popen(["bash", "-c", loop, mount.path], stderr=subprocess.DEVNULL)
    times = []
    while flood.poll() is None:
        times.append(listing())
    log = sum(path.stat().st_size for path in Path(os.environ["XDG_STATE_HOME"]).glob("*/*/violations.*"))
    row(f"Memory before and after {REFUSALS:,} refusals", f"{before:.0f} MiB, {mount.memory_mib():.0f} MiB")
    row("The log after them", f"{log / 2**20:.1f} MiB")
    row("Another's `ls` before and during them, median", f"{duration(quiet)}, {duration(statistics.median(times))}")


def until(is_done: Callable[[], bool]) -> float:
    start = time.perf_counter()
    while not is_done():
        if time.perf_counter() > start + 10:
            raise RuntimeError("a change from below did not show")
        time.sleep(0.0005)
    return time.perf_counter() - start


def edit_from_below(mount: Mount, root: Path, number: int) -> tuple[float, float]:
    """How long until a cached message reads anew, and until the log tells of it."""
    name = f"bob/inbox/{trees.message_id(number)}.md"
    (mount.path / name).read_text()
    with (root / name).open("a") as message:
        message.write("edited\n")
    shown = until(lambda: (mount.path / name).read_text().endswith("edited\n"))
    return shown, shown + until(lambda: name in (mount.path / ".st/violations").read_text())


def changing(mount: Mount, root: Path) -> None:
    edits = zip(*(edit_from_below(mount, root, number) for number in range(40)), strict=True)
    for what, times in zip(("reads anew", "is in the log"), edits, strict=True):
        figures = f"{duration(statistics.median(times))}, {duration(max(times))}"
        row(f"From an edit in the plain tree until the message {what}: median, longest of 40", figures)


def run(folder: Path) -> None:
    root = folder / "root"
    trees.one_inbox(root, 10_000)
    for name in ("carol", "dave"):
        (root / name / "inbox").mkdir(parents=True)
    os.sync()
    table("With 10,000 messages", "Measured")
    with mounts.ours(root, durable=True) as mount:
        mount.wait_for_index()
        waiting(mount)
        changing(mount, root)
        refusing(mount)
