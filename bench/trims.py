"""What a long history of trims, and a long queue, cost the verbs that take the next message."""

import hashlib
import itertools
import os
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import mounts
import trees
from measure import Trial, by_turns, command, duration, row, table

TRIMMED = [0, 300_000, 1_000_000]
SHORT, LONG = 200, 20_000
ROUNDS = 40
LATER = itertools.count(2 * TRIMMED[-1])


def fill_inbox(root: Path, numbers: range) -> None:
    for mailbox in ("inbox", "archive"):
        (root / "bob" / mailbox).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        (root / f"bob/inbox/{trees.message_id(number)}.md").write_text(trees.text(number))


def with_history(root: Path, count: int) -> Path:
    """The records of `count` messages. The unread ones are spread among those in time, which is the dearest case."""
    step = max(1, count // SHORT)
    fill_inbox(root, range(0, SHORT * step, step))
    for first in range(0, count, 10_000):
        names = (f"{trees.message_id(number)[:14]}trimmd.md" for number in range(first, first + 10_000))
        listed = "smalltalk-trim 1\n" + "".join(f"{0:064x} {name}\n" for name in names)
        end = f"end {hashlib.sha256(listed.encode()).hexdigest()}\n"
        trees.put(root / f"bob/archive/.trimmed-{trees.message_id(first)}", listed + end)
    return root


def st(root: Path, *words: str) -> Trial:
    return command("st", *words, ST_ROOT=str(root), ST_AGENT="bob", ST_FSYNC="0")


def taking(root: Path) -> Trial:
    """Times `next`, and sends another message so that as many wait as before."""
    take = st(root, "message", "next")

    def run() -> float:
        number = next(LATER)
        fill_inbox(root, range(number, number + 1))
        return take()

    return run


def compare(work: str, trials: list[Trial]) -> None:
    times = by_turns(ROUNDS, *trials, warm_ups=5)
    row(work, *map(duration, times), f"{max(times[1:]) / times[0]:.2f}")


def by_history(folder: Path) -> None:
    roots = [with_history(folder / f"trimmed-{count}", count) for count in TRIMMED]
    oldest = f"{trees.message_id(0)}.md"
    verbs: dict[str, Callable[[Path], Trial]] = {
        "`st message ls`": lambda root: st(root, "message", "ls"),
        "`st message read`": lambda root: st(root, "message", "read", oldest),
        "`st message thread`": lambda root: st(root, "message", "thread", oldest),
        "`st inbox`": lambda root: st(root, "inbox"),
        "`st overview`": lambda root: st(root, "overview"),
        "`st sweep`": lambda root: st(root, "sweep"),
        "`st message next`": taking,
    }
    table(f"Names trimmed, with {SHORT} unread", *(f"{count:,}" for count in TRIMMED), "Worst ratio")
    time.sleep(0.1)
    row("The first command, which makes the index", *(duration(st(root, "message", "ls")()) for root in roots), "")
    for verb, trial in verbs.items():
        compare(verb, [trial(root) for root in roots])
    memory = []
    for root in roots:
        shutil.rmtree(folder / "state", ignore_errors=True)
        with mounts.ours(root) as mount:
            mount.wait_for_index()
            command("ls", "-l", mount.path / "bob/inbox", mount.path / "unread/bob")()
            memory.append(f"{mount.memory_mib():.1f} MiB")
    row("The daemon's memory", *memory, "")


def after_a_real_trim(folder: Path, count: int) -> None:
    """A folder may not shrink when it is emptied, and then listing it still takes time."""
    roots = [folder / "untrimmed", folder / "emptied"]
    for root in roots:
        fill_inbox(root, range(count, count + SHORT))
    # Links are far quicker to make than files.
    for number in range(count):
        if number % 10_000 == 0:
            trees.put(text := folder / f"text-{number}", trees.text(number))
        os.link(text, f"{roots[1]}/bob/archive/{trees.message_id(number)}.md")
    st(roots[1], "message", "archive", "trim", "--keep-last", "0", "--everywhere")()
    table("Trimmed from this very archive, all at once", "0", f"{count:,}", "Ratio")
    compare("`st message next`", [taking(root) for root in roots])
    with ExitStack() as stack:
        for root in roots:
            stack.enter_context(mounts.ours(root)).wait_for_index()
        compare("The same beside a mount", [taking(root) for root in roots])


def by_queue(folder: Path) -> None:
    roots = [folder / f"unread-{count}" for count in (SHORT, LONG)]
    for root, count in zip(roots, (SHORT, LONG), strict=True):
        fill_inbox(root, range(count))
    table("Unread", f"{SHORT}", f"{LONG:,}", "Ratio")
    times = by_turns(ROUNDS, *(command("ls", "-f", root / "bob/inbox") for root in roots), *map(taking, roots))
    for work, (short, long) in {"`ls -f`": times[:2], "`st message next`": times[2:]}.items():
        row(work, duration(short), duration(long), f"{long / short:.2f}")
    with ExitStack() as stack:
        for root in roots:
            stack.enter_context(mounts.ours(root)).wait_for_index()
        compare("The same beside a mount", [taking(root) for root in roots])


def run(folder: Path) -> None:
    by_history(folder)
    after_a_real_trim(folder, TRIMMED[1])
    by_queue(folder)
