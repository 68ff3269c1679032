"""Desks against the top of the mount, and what `INBOX`, `SENT` and a search cost as mail grows."""

import itertools
import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import mounts
import trees
from measure import Trial, by_turns, command, duration, row, table, timed
from mounts import Mount

CROWDED = trees.agent(0)
OTHER = trees.agent(1)
ROUNDS = 401


def compare(label: str, allowed: float, rounds: int, base: Trial, other: Trial) -> None:
    """Each goes first in half of the turns, since the second finds more in the processor's caches."""
    base_first, other_second, other_first, base_second = by_turns(rounds, base, other, other, base)
    before, after = (base_first + base_second) / 2, (other_first + other_second) / 2
    verdict = "yes" if after <= allowed * before else "missed"
    row(label, duration(before), duration(after), f"{after / before:.2f}", f"{allowed}: {verdict}")


def send(top: Path, to: str) -> str:
    """Returns once the message is delivered, with its path."""
    (top / to / "inbox" / "note.md").write_text("hello\n")
    return (top / ".st" / "last").read_text().strip()


def sending(top: Path) -> Trial:
    return lambda: timed(lambda: send(top, "bob"))


def reading(top: Path, names: list[str]) -> Trial:
    paths = itertools.cycle([top / "bob" / "inbox" / name for name in names])
    return lambda: timed(next(paths).read_bytes)


def against_the_top(root: Path) -> None:
    table("With 1,000 unread", "At the top", "At a desk", "Ratio", "At most")
    (root / "alice" / "inbox").mkdir(parents=True, exist_ok=True)
    names = [f"{trees.message_id(number)}.md" for number in range(1_000)]
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        tops = [mount.path, mount.path / "@alice"]
        for top, name in itertools.product(tops, names):
            (top / "bob" / "inbox" / name).read_bytes()
        compare("A warm read", 1.1, 5_000, *(reading(top, names) for top in tops))
        cats = (command("sh", "-c", 'cd "$0/bob/inbox" && cat *', top) for top in tops)
        compare("A warm `cat *`", 1.1, 21, *cats)
        compare("A send, until it is delivered", 1.1, 1_000, *map(sending, tops))


def warm(name: str, agent: str, mount: Mount) -> Trial:
    path = mount.path / f"@{agent}" / name
    if len(path.read_bytes().splitlines()) < 50:
        raise RuntimeError(f"{path} is not a full page")
    return lambda: timed(path.read_bytes)


def after_a_change(name: str, agent: str, mount: Mount) -> Trial:
    """The agent writes to itself, which changes both lists. The message is then deleted from below."""
    desk = mount.path / f"@{agent}"

    def trial() -> float:
        sent = send(desk, agent)
        took = timed((desk / name).read_bytes)
        (mount.path.with_suffix("") / sent).unlink()
        return took

    return trial


def lists(names: list[str], agent: str, small: Mount, large: Mount) -> None:
    kinds: dict[str, Callable[[str, str, Mount], Trial]] = {"warm": warm, "after a change": after_a_change}
    for name in names:
        firsts = [timed((mount.path / f"@{agent}" / name).read_bytes) for mount in (small, large)]
        row(f"`{name}`, first read, once", *map(duration, firsts), f"{firsts[1] / firsts[0]:.2f}", "")
        for label, kind in kinds.items():
            compare(f"`{name}`, {label}", 2, ROUNDS, kind(name, agent, small), kind(name, agent, large))


def growth(headings: list[str], roots: list[Path], names: list[str], agent: str) -> None:
    table(*headings, "Ratio", "At most")
    with ExitStack() as stack:
        small, large = (stack.enter_context(mounts.ours(root)) for root in roots)
        for mount in (small, large):
            mount.wait_for_index()
        lists(names, agent, small, large)


def search(root: Path, count: int, rounds: int) -> None:
    """`grep` writes to a pipe, since it stops at a file's first match if its output is thrown away."""
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        for label, word in [("in no message", "zebra"), ("in all", "fox")]:
            grep = command("sh", "-c", 'grep -r "$0" "$1" | cat', word, root)
            ours = command("sh", "-c", 'cat "$1/.st/search/$0" | cat', word, mount.path)
            plain, mounted = by_turns(rounds, grep, ours, warm_ups=1)
            verdict = "yes" if mounted <= plain else "missed"
            row(
                f"{count:,} messages, a word {label}",
                duration(plain),
                duration(mounted),
                f"{mounted / plain:.2f}",
                f"1: {verdict}",
            )


def use(mount: Mount, agent: str) -> None:
    desk = mount.path / f"@{agent}"
    os.listdir(desk)
    first = (desk / "INBOX").read_text().partition("\t")[0]
    if first:
        (desk / agent / "inbox" / first).read_bytes()
    sent = send(desk, OTHER)
    for name in ("README.md", "SENT", ".st/why"):
        (desk / name).read_bytes()
    (mount.path.with_suffix("") / sent).unlink()


def memory(root: Path, count: int) -> None:
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        before = mount.memory_mib()
        for number in range(trees.AGENTS):
            use(mount, trees.agent(number))
        added = mount.memory_mib() - before
    row(f"{count:,} messages", f"{before:.1f} MiB", f"{added:.1f} MiB", f"20 MiB: {'yes' if added < 20 else 'missed'}")


def made(root: Path, make: Callable[[Path], None]) -> Path:
    make(root)
    os.sync()
    return root


def run(folder: Path, counts: list[int]) -> None:
    few, some, many = (made(folder / f"unread-{n}", partial(trees.one_inbox, count=n)) for n in (200, 1_000, 20_000))
    teams = {count: made(folder / f"team-{count}", partial(trees.team, count=count)) for count in counts}
    against_the_top(some)
    growth(["Unread", "200", "20,000"], [few, many], ["INBOX"], "bob")
    ends = [min(counts), max(counts)]
    if len(teams) > 1:
        headings = ["Messages", *(f"{count:,}" for count in ends)]
        growth(headings, [teams[count] for count in ends], ["INBOX", "SENT"], CROWDED)
    table("A search of", "`grep -r`, plain", "`.st/search/`", "Ratio", "At most")
    for count, root in teams.items():
        search(root, count, rounds=3 if count > 100_000 else 11)
    table(f"{trees.AGENTS} desks in use, with", "Before", "Added", "Under")
    for count, root in teams.items():
        memory(root, count)
