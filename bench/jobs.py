"""Plans: how soon the next job starts, what a worker's loop costs however many jobs there are, and idle workers."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import mounts
import processes
import trees
from claims import CROWD, IDLE_SECONDS, started
from measure import command, duration, percentile_99, row, table, timed

FEW, OPEN, ENDED = 200, 20_000, 100_000
CHAINS = 1_000, 10_000
HANDOVERS = 100
ROUNDS = 60
# Long enough for a worker to have found nothing, and to be waiting.
SETTLING = 0.03


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def text(number: int, is_chained: bool) -> str:
    after = f"after: [{trees.message_id(number - 1)}.md]\n" if is_chained else ""
    return f"---\n{after}from: alice\njob: j{number}\n---\nwork\n"


def add(root: Path, number: int, is_chained: bool) -> None:
    (root / ".staged").write_text(text(number, is_chained))
    (root / ".staged").rename(root / f"workers/inbox/{trees.message_id(number)}.md")


def plan(root: Path, count: int, is_chain: bool, ended: int = 0) -> Path:
    """`count` open jobs of alice's, which follow the `ended` ones that have their answers."""
    for agent in ("alice", "workers", *(f"w{number}" for number in range(CROWD))):
        for mailbox in ("inbox", "archive"):
            (root / agent / mailbox).mkdir(parents=True)
        if agent[1].isdigit():
            (root / agent / "queues").write_text("workers\n")
    for number in range(ended + count):
        name = f"{trees.message_id(number)}.md"
        mailbox = "archive" if number < ended else "inbox"
        (root / "workers" / mailbox / name).write_text(text(number, is_chain and number > 0))
        if number < ended:
            answer = f"---\nfrom: w0\nin-reply-to: {name}\noutcome: done\n---\nready\n"
            (root / f"alice/archive/{trees.message_id(10**9 + number)}.md").write_text(answer)
    return root


def name_in(work: bytes) -> str:
    return Path(work.decode().split("\n")[0]).name


def take(desk: Path) -> str:
    return name_in((desk / ".st/work").read_bytes())


def finish(desk: Path, name: str) -> None:
    (desk / ".st/finish" / name).write_text("ready\n")


def settle(desk: Path) -> None:
    """A finish is carried out after its close. This returns once it has been."""
    folder = os.open(desk, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def handovers(wait: Callable[[str], str], end: Callable[[str, str], object]) -> list[float]:
    """Two workers go down a chain by turns. Each time runs from the start of one's finish until the other has its job."""
    times = []
    name = wait("w0")
    with ThreadPoolExecutor(1) as pool:
        for number in range(HANDOVERS):
            waiter = pool.submit(lambda agent: (wait(agent), time.perf_counter()), f"w{(number + 1) % 2}")
            time.sleep(SETTLING)
            start = time.perf_counter()
            end(f"w{number % 2}", name)
            name, given = waiter.result()
            if name != f"{trees.message_id(number + 1)}.md":
                raise RuntimeError(f"{name} was given out of turn")
            times.append(given - start)
    return times


def at_desks(root: Path, is_durable: bool) -> list[float]:
    with mounts.ours(root, is_durable) as mount:
        return handovers(
            lambda agent: take(mount.path / f"@{agent}"), lambda agent, name: finish(mount.path / f"@{agent}", name)
        )


def with_no_mount(root: Path, is_durable: bool) -> list[float]:
    def st(agent: str, *words: str) -> bytes:
        environment = {**os.environ, "ST_ROOT": str(root), "ST_AGENT": agent, "ST_FSYNC": str(int(is_durable))}
        return subprocess.check_output(["st", *words], env=environment)

    return handovers(
        lambda agent: name_in(st(agent, "work", "--timeout", "1m")),
        lambda agent, name: st(agent, "job", "finish", name, "-m", "ready"),
    )


def handing_over(folder: Path) -> None:
    table("From a finish until a waiting worker has the next job", "Median", "99th percentile", "Median under 20 ms")
    for label, way in (("at desks", at_desks), ("`st job finish` and `st work`, with no mount", with_no_mount)):
        for is_durable in (True, False):
            times = way(plan(folder / f"{way.__name__}-{is_durable}", FEW, is_chain=True), is_durable)
            median = statistics.median(times)
            setting = "" if is_durable else ", `ST_FSYNC=0`"
            row(label + setting, duration(median), duration(percentile_99(times)), verdict(median < 0.020))


class Loop:
    """A worker on a mounted plan. A job is added for each that it finishes, so that as many stay open."""

    STEPS = "`.st/work`", "a finish", "`BOARD`", "`st work`", "`st job finish`", "`st board`"

    def __init__(self, stack: ExitStack, root: Path, count: int, is_chain: bool, ended: int = 0) -> None:
        mount = stack.enter_context(mounts.ours(plan(root, count, is_chain, ended)))
        mount.wait_for_index()
        self.root = root
        self.desk = mount.path / "@w0"
        self.count = count
        self.is_chain = is_chain
        self.number = ended

    def replace(self) -> str:
        """The name of the job that is next."""
        add(self.root, self.number + self.count, self.is_chain)
        settle(self.desk)
        self.number += 1
        return f"{trees.message_id(self.number - 1)}.md"

    def round(self) -> list[float]:
        name = self.replace()
        times = [
            timed(lambda: take(self.desk)),
            timed(lambda: finish(self.desk, name)) + timed(lambda: settle(self.desk)),
            timed((self.desk / "BOARD").read_bytes),
        ]
        name = self.replace()
        for words in (["work"], ["job", "finish", name, "-m", "ready"], ["board"]):
            times.append(command("st", *words, ST_ROOT=str(self.root), ST_AGENT="w0", ST_FSYNC="0")())
        return times


def by_size(folder: Path) -> None:
    with ExitStack() as stack:
        loops = [
            Loop(stack, folder / "few", FEW, is_chain=False),
            Loop(stack, folder / "open", OPEN, is_chain=False),
            Loop(stack, folder / "short-chain", FEW, is_chain=True),
            Loop(stack, folder / "long-chain", OPEN, is_chain=True),
            Loop(stack, folder / "ended", FEW, is_chain=True, ended=ENDED),
        ]
        rounds = [[loop.round() for loop in loops] for _ in range(2 + ROUNDS)][2:]
    table(
        "With a mount, median",
        f"{FEW} ready",
        f"{OPEN:,} ready",
        f"A chain of {FEW}",
        f"A chain of {OPEN:,}",
        f"{FEW} after {ENDED:,} ended",
        "At most twice",
    )
    for step, label in enumerate(Loop.STEPS):
        medians = [statistics.median(times[loop][step] for times in rounds) for loop in range(len(loops))]
        ratios = {large: medians[large] / medians[small] for large, small in ((1, 0), (3, 2), (4, 2))}
        cells = (duration(cost) + (f" ({ratios[at]:.2f})" if at in ratios else "") for at, cost in enumerate(medians))
        row(label, *cells, verdict(max(ratios.values()) <= 2))


def chain(root: Path, length: int) -> list[float]:
    with mounts.ours(plan(root, 0, is_chain=False)) as mount:
        lead = mount.path / "@alice"
        desk = mount.path / "@w0"

        def send(numbers: range) -> None:
            for number in numbers:
                after = f"after: j{number - 1}\n" if number else ""
                (lead / "workers/inbox/job.md").write_text(f"---\njob: j{number}\n{after}---\nwork\n")
            settle(lead)

        def fail_and_retry() -> None:
            (lead / ".st/fail/j0").write_text("not like this\n")
            if not (lead / "BOARD").read_text().startswith("blocked\t"):
                raise RuntimeError("the chain was not blocked")
            send(range(1))
            if not (lead / "BOARD").read_text().startswith("ready\tj0\t"):
                raise RuntimeError("the retry did not free the chain")

        def work() -> None:
            for _ in range(length):
                finish(desk, take(desk))
            settle(desk)

        times = [timed(lambda: send(range(length))), timed(fail_and_retry), timed(work)]
    if os.listdir(root / "workers/inbox"):
        raise RuntimeError("not every job was finished")
    return times


def chains(folder: Path) -> None:
    short, long = (chain(folder / f"chain-{length}", length) for length in CHAINS)
    table("A chain at desks", *(f"{length:,} jobs" for length in CHAINS), "Ratio for each job", "At most twice")
    labels = "sending it, by names", "failing its first job, and retrying that", "working it"
    for label, one, other in zip(labels, short, long, strict=True):
        ratio = (other / CHAINS[1]) / (one / CHAINS[0])
        row(label, duration(one), duration(other), f"{ratio:.2f}", verdict(ratio <= 2))


def idle(folder: Path) -> None:
    """The first job of each chain is with a person, so nobody has anything to do."""
    roots = [plan(folder / f"idle-{number}", FEW, is_chain=True) for number in range(3)]
    first = f"{trees.message_id(0)}.md"
    for root in roots:
        (root / "workers/inbox" / first).rename(root / "alice/inbox" / first)
    with ExitStack() as stack:
        desks, beside = (stack.enter_context(mounts.ours(root)) for root in roots[:2])

        def crew(root: Path, *words: str | Path) -> list[subprocess.Popen[bytes]]:
            return [stack.enter_context(started(root, f"w{number}", *words)) for number in range(CROWD)]

        crews = [
            ("`cat .st/work`, and the daemon", crew(roots[0], "cat", desks.path / ".st/work"), [desks.pid]),
            ("`st work`, and the daemon", crew(roots[1], "st", "work"), [beside.pid]),
            ("`st work`, with no mount", crew(roots[2], "st", "work"), []),
        ]

        def used() -> list[float]:
            pids = ([worker.pid for worker in workers] + daemon for _, workers, daemon in crews)
            return [sum(map(processes.cpu_seconds, group)) for group in pids]

        # Until the daemons' spare threads have ended.
        time.sleep(6)
        before = used()
        time.sleep(IDLE_SECONDS)
        table(f"{CROWD} workers that wait with", f"CPU in {IDLE_SECONDS} idle seconds", "Under 1 ms")
        for (label, workers, _), earlier, later in zip(crews, before, used(), strict=True):
            if any(worker.poll() is not None for worker in workers):
                raise RuntimeError(f"a worker did not wait with {label}")
            row(label, duration(later - earlier), verdict(later - earlier < 1e-3))


def run(folder: Path) -> None:
    """Repeated claims with no mount are a row of the part `claims`."""
    handing_over(folder)
    by_size(folder)
    chains(folder)
    idle(folder)
