"""200 agents, with 10,000 to 1,000,000 messages."""

import itertools
import os
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import mounts
import trees
from measure import Trial, by_turns, command, duration, percentile_99, row, table, timed
from mounts import Mount

CROWDED = trees.agent(0)
QUIET = trees.agent(1)


def listings_during(mount: Mount, work: Callable[[], object]) -> str:
    """The 99th percentile of another caller's `ls`, and of one on the plain tree by turns with it."""
    worker = threading.Thread(target=work)
    worker.start()
    listings = [command("ls", top / QUIET / "inbox") for top in (mount.path, mount.path.with_suffix(""))]
    times = [[listing() for listing in listings]]
    while worker.is_alive():
        times.append([listing() for listing in listings])
    ours, plain = (duration(percentile_99(list(column))) for column in zip(*times, strict=True))
    return f"{ours} (plain: {plain})"


def evict(root: Path) -> None:
    """Drops the files' pages from memory, as time does to old mail. Their inodes stay."""
    for folder, _, names in os.walk(root):
        for name in names:
            descriptor = os.open(f"{folder}/{name}", os.O_RDONLY)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)


def start_up(root: Path) -> dict[str, str]:
    def until_ready(keeps_cache: bool) -> float:
        if not keeps_cache:
            shutil.rmtree(os.environ["XDG_STATE_HOME"], ignore_errors=True)
        start = time.perf_counter()
        with mounts.ours(root) as mount:
            answers.append(time.perf_counter() - start)
            mount.wait_for_index()
            return time.perf_counter() - start

    answers: list[float] = []
    cold, warm = by_turns(3, lambda: until_ready(False), lambda: until_ready(True), warm_ups=1)
    evict(root)
    warm_from_disk = until_ready(True)
    cold_from_disk = until_ready(False)
    shutil.rmtree(os.environ["XDG_STATE_HOME"])
    with mounts.ours(root) as mount:
        early = timed(lambda: [send(mount), archive(mount)(), member(mount), os.listdir(mount.path / "unread" / QUIET)])
    shutil.rmtree(os.environ["XDG_STATE_HOME"])
    with mounts.ours(root) as mount:
        listing = listings_during(mount, mount.wait_for_index)
    return {
        "`st mount` returns": duration(statistics.median(answers)),
        "A first send, archive, member and `unread/`, together": duration(early),
        "`by-thread/` is ready, with no cache": duration(cold),
        "`by-thread/` is ready, with the cache": f"{duration(warm)} ({cold / warm:.1f} times sooner)",
        "The same two, once, with the messages' text not in memory": f"{duration(cold_from_disk)}, "
        f"{duration(warm_from_disk)} ({cold_from_disk / warm_from_disk:.1f})",
        "Another's `ls` while the index builds, 99th percentile": listing,
    }


def send(mount: Mount) -> float:
    def work() -> None:
        (mount.path / CROWDED / "inbox" / "note.md").write_text("hello\n")
        (mount.path / ".st" / "last").read_text()

    return timed(work)


def archive(mount: Mount) -> Trial:
    paths = (mount.path / CROWDED / "inbox" / f"{trees.message_id(number)}.md" for number in itertools.count(0, 10))

    def trial() -> float:
        path = next(path for path in paths if (mount.path.with_suffix("") / path.relative_to(mount.path)).exists())
        return timed(lambda: path.rename(mount.path / CROWDED / "archive" / path.name))

    return trial


def member(mount: Mount) -> float:
    return timed((mount.path / "members" / CROWDED).read_text)


def thread_after_reply(mount: Mount) -> Trial:
    roots = map(trees.message_id, itertools.count(0, trees.THREAD))

    def trial() -> float:
        root = next(roots)
        (mount.path / CROWDED / "inbox" / f"re-{root}.md").write_text("hello\n")
        return timed((mount.path / "by-thread" / root / "transcript").read_text)

    return trial


def operations(live: list[Mount]) -> None:
    trials: dict[str, Callable[[Mount], Trial]] = {
        "A send": lambda mount: lambda: send(mount),
        "An archive": archive,
        "Reading one member": lambda mount: lambda: member(mount),
        "Opening a thread just after a reply": thread_after_reply,
    }
    for name, trial in trials.items():
        times = by_turns(401, *map(trial, live))
        row(name, *(f"{duration(time)} ({time / times[0]:.2f})" for time in times))


def memory(mount: Mount, count: int) -> dict[str, str]:
    for path in (mount.path / "members").iterdir():
        path.read_text()
    figures = {"Memory allowed": 20 + 250 * count / 2**20, "Memory, indexed and all members read": mount.memory_mib()}
    command("find", mount.path, "-type", "f")()
    figures["Memory after `find` over everything"] = mount.memory_mib()
    # A remount makes the kernel forget this mount's inodes, and no one else's.
    if subprocess.call(["mount", "-i", "-o", "remount", mount.path], stderr=subprocess.DEVNULL) == 0:
        for _ in range(60):
            before = mount.cpu_seconds()
            time.sleep(1.5)
            if mount.cpu_seconds() == before:
                break
        figures["Memory once the kernel has forgotten"] = mount.memory_mib()
    return {name: f"{mib:.0f} MiB" for name, mib in figures.items()}


def during_a_copy(mount: Mount, source: Path) -> dict[str, str]:
    inbox = mount.path / CROWDED / "inbox"
    name = f"{trees.message_id(9_000_000)}.bin"
    copy_in = command("sh", "-c", 'cp "$0" "$1/$2" && sync "$1"', source, inbox, name)
    return {
        f"Another's `ls` while a 1 GiB attachment is {verb}, 99th percentile": listings_during(mount, copy)
        for verb, copy in [("sent", copy_in), ("read", command("cat", inbox / name))]
    }


def rows(columns: list[dict[str, str]]) -> None:
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def run(folder: Path, counts: list[int]) -> None:
    roots = [folder / f"team-{count}" for count in counts]
    for root, count in zip(roots, counts, strict=True):
        trees.team(root, count)
    attachment = folder / "attachment"
    trees.gibibyte(attachment)
    os.sync()

    table("Messages", *(f"{count:,}" for count in counts))
    rows([start_up(root) for root in roots])
    with ExitStack() as stack:
        live = [stack.enter_context(mounts.ours(root)) for root in roots]
        for mount in live:
            mount.wait_for_index()
        operations(live)
        rows([memory(mount, count) for mount, count in zip(live, counts, strict=True)])
    copies = []
    for root in roots:
        with mounts.ours(root, durable=True) as mount:
            mount.wait_for_index()
            copies.append(during_a_copy(mount, attachment))
    rows(copies)
