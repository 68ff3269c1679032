"""Every verb and view on a base tree, and on trees that are ten times as large along one axis.

A cell is CPU time, the daemon's included, as a multiple of the base's. `·` is under 1.5, and `*` marks an
answer that grew too.
"""

import itertools
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import mounts
import trees
from measure import duration, row, table

BASE = {"messages": 10_000, "unread": 1_000, "agents": 100, "tasks": 300, "thread": 200, "trimmed": 10_000}
ROUNDS = 3
# The first numbers of each kind of message. Those of trimmed names start at 0.
ARCHIVED, THREAD, UNREAD, ARRIVING = 200_000, 400_000, 500_000, 600_000

# Run as bob. {old} is in his archive, {other} in another's, and {top} starts the long thread. {last} is unread,
# and so is {spent}, which is a new one each time.
VERBS = """
message send alice -m hi
message send newcomer -m hi
message send alice,peer-1 --group -m hi
message reply {last} -m hi
message reply {other} -m hi
message reply {other6} -m hi
message read {last}
message read {old}
message read {old6}
message ls
message ls --count
message ls --archive
message thread {old}
message thread {top}
message sent
message search absent
message archive {spent}
message archive {spent} --with-attachments
message next
message claim bob
message claims
message archive trim --older-than 9999w
inbox
wait
wait --reply-to {old}
wait --reply-to {last} --timeout 0s
wait --done {old}
watch bob --once
status
status --set available
agents
agents --json --enrich
overview
task new title --no-edit
task done {task}
task ls
tasks
lock add name
lock ls
journal new text
journal tail
resource add https://example.com
resource ls
context append --decision this --why that
context read
hooks run start
hooks run news
hooks run event PostToolUse
hooks run codex-session-start
hooks run codex-stop
violations
sweep
check
doctor
"""

# Run at bob's desk, each just after a message has come.
VIEWS = """
cat INBOX
cat SENT
cat overview
cat members/bob
ls members
ls unread
ls unread/bob
ls tasks
ls bob/inbox
ls bob/archive
cat bob/archive/{old}
ls by-thread
ls by-thread/{old}/
cat by-thread/{old}/transcript
cat by-thread/{top}/transcript
ls .st/sent/bob
cat .st/search/absent
cat .st/wait/bob
cat .st/reply/{old}
cat .st/done/{old}
cat .st/done/{old6}
cat .st/claim/bob
cp README.md alice/inbox/note.md
cp README.md alice/inbox/re-{other}
cp README.md alice/inbox/re-{other6}.md
mv bob/inbox/{spent} bob/archive/
"""


def name(number: int) -> str:
    return f"{trees.message_id(number)}.md"


@dataclass
class Tree:
    root: Path
    spent: Iterator[int]
    arriving: Iterator[int]
    mount: mounts.Mount | None = None

    def arrive(self) -> None:
        staged = self.root.with_suffix(".staged")
        staged.write_text(trees.text(0))
        staged.rename(self.root / "bob/inbox" / name(next(self.arriving)))

    def daemon_cpu(self) -> float:
        # The clock of a whole process, which also counts the threads that have ended.
        return time.clock_gettime(~self.mount.pid << 3 | 2) if self.mount else 0

    def cost(self, line: str, is_view: bool) -> tuple[float, int]:
        """The CPU time of one run, and the size of its answer."""
        old, other = name(ARCHIVED + 1), name(ARCHIVED + trees.THREAD + 1)
        names = {"old": old, "other": other, "old6": old[14:20], "other6": other[14:20], "top": name(THREAD)}
        names |= {"last": name(UNREAD + BASE["unread"] - 1), "task": name(0)}
        words = shlex.split(line.format(**names, spent=name(next(self.spent)) if "{spent}" in line else ""))
        environment = {**os.environ, "ST_ROOT": str(self.root), "ST_AGENT": "bob", "ST_FSYNC": "0"}
        before = self.daemon_cpu()
        if is_view:
            self.arrive()
        with subprocess.Popen(
            words if is_view else ["st", *words],
            cwd=self.mount.path / "@bob" if self.mount and is_view else None,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as program:
            size = len(program.stdout.read()) if program.stdout else 0
            _, status, usage = os.wait4(program.pid, 0)
            program.returncode = os.waitstatus_to_exitcode(status)
        # These two exit with 1 for what they find.
        if program.returncode not in (0, 124) and line not in ("check", "doctor"):
            raise RuntimeError(f"`{line}` ended with {program.returncode} on {self.root}")
        return usage.ru_utime + usage.ru_stime + self.daemon_cpu() - before, size


def make(root: Path, sizes: dict[str, int]) -> Tree:
    """Half of the archived threads are bob's, and fifty others, whose names sort last, share the rest."""
    for agent in ["alice", "bob", *(f"{'peer' if n < 50 else 'agent'}-{n}" for n in range(sizes["agents"]))]:
        for mailbox in ("inbox", "archive"):
            (root / agent / mailbox).mkdir(parents=True)
    for number in range(ARCHIVED, ARCHIVED + sizes["messages"]):
        thread = number // trees.THREAD
        owner = f"peer-{thread // 2 % 50}" if thread % 2 else "bob"
        (root / owner / "archive" / name(number)).write_text(from_alice(number))
    for number in range(UNREAD, UNREAD + sizes["unread"]):
        (root / "bob/inbox" / name(number)).write_text(from_alice(number))
    trees.one_thread(root / "peer-0/archive", range(THREAD, THREAD + sizes["thread"]), trees.SIZE)
    for number in range(sizes["tasks"]):
        trees.put(root / "bob/tasks" / name(number), f"---\nstatus: todo\n---\n# Task {number}\n")
    trees.trim_records(root / "bob/archive", sizes["trimmed"])
    return Tree(root, itertools.count(UNREAD + BASE["unread"] // 2), itertools.count(ARRIVING))


def from_alice(number: int) -> str:
    return trees.text(number).replace(trees.agent(number * 7), "alice")


def compare(heading: str, lines: str, forest: list[Tree], is_view: bool = False) -> None:
    table(heading, "Base", *BASE)
    flat = []
    for line in lines.strip().splitlines():
        rounds = [[tree.cost(line, is_view) for tree in forest] for _ in range(1 + ROUNDS)][1:]
        base, *larger = (statistics.median(cpu for cpu, _ in column) for column in zip(*rounds, strict=True))
        base_size, *sizes = (size for _, size in rounds[-1])
        cells = [
            "·" if cpu < 1.5 * base else f"{cpu / base:.1f}{'*' if size > 1.5 * base_size else ''}"
            for cpu, size in zip(larger, sizes, strict=True)
        ]
        if set(cells) == {"·"}:
            flat.append(f"`{line}`")
        else:
            row(f"`{line}`", duration(base), *cells)
    print(f"\nFlat on every axis: {', '.join(flat)}.")


def run(folder: Path) -> None:
    print("\nThe base:", ", ".join(f"{size:,} {axis}" for axis, size in BASE.items()))
    forest = [make(folder / "base", BASE), *(make(folder / axis, BASE | {axis: 10 * BASE[axis]}) for axis in BASE)]
    compare("With no mount, `st`", VERBS, forest)
    with ExitStack() as stack:
        for tree in forest:
            tree.mount = stack.enter_context(mounts.ours(tree.root))
            tree.mount.wait_for_index()
        compare("Beside a mount, `st`", VERBS, forest)
        compare("At a desk", VIEWS, forest, is_view=True)
