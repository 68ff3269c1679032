"""Claiming jobs: what it costs with a long queue and with many workers, and how soon a dead worker's job moves on."""

import os
import resource
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import mounts
import processes
import trees
from measure import Trial, by_turns, command, duration, row, table, timed

SHORT, LONG = 200, 20_000
JOBS = 500
CROWD = 16
IDLE_SECONDS = 10
WORKER = (Path(__file__).parent.parent / "tests/mount/frozen/claiming-worker.txt").read_text()


def job(root: Path, number: int) -> None:
    staged = root / ".staged"
    staged.write_text("---\nfrom: alice\n---\nwork\n")
    staged.rename(root / f"workers/inbox/{trees.message_id(number)}.md")


def queue(root: Path, count: int) -> Path:
    for agent in ("alice", "workers", *(f"w{number}" for number in range(CROWD))):
        for mailbox in ("inbox", "archive"):
            (root / agent / mailbox).mkdir(parents=True)
    for number in range(count):
        job(root, number)
    return root


@contextmanager
def started(root: Path, agent: str, *words: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    """A program that ends with all its children."""
    environment = {**os.environ, "ST_ROOT": str(root), "ST_AGENT": agent, "ST_FSYNC": "0"}
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, process_group=0) as program:
        try:
            yield program
        finally:
            if program.poll() is None:
                os.killpg(program.pid, signal.SIGKILL)


def claiming(root: Path, claim: Trial, first_number: int) -> Trial:
    """Times a claim of w0's. The oldest job is then finished and another sent, so that as many wait as before."""
    numbers = iter(range(first_number, first_number + LONG))

    def run() -> float:
        taken = claim()
        [name] = subprocess.check_output(
            ["st", "message", "claims"], env={**os.environ, "ST_ROOT": str(root)}
        ).splitlines()
        command("st", "message", "archive", root / name.decode().split("\t")[0], ST_ROOT=str(root), ST_AGENT="w0")()
        job(root, next(numbers))
        return taken

    return run


def by_length(folder: Path) -> None:
    table("A claim, median", f"{SHORT} jobs waiting", f"{LONG:,} waiting", "Ratio")
    roots = [queue(folder / f"queue-{count}", count) for count in (SHORT, LONG)]

    def compare(label: str, rounds: int, first_number: int, claims: list[Trial]) -> None:
        trials = (claiming(root, claim, first_number) for root, claim in zip(roots, claims, strict=True))
        short, long = by_turns(rounds, *trials)
        row(label, duration(short), duration(long), f"{long / short:.2f}")

    def reading(path: Path) -> Trial:
        return lambda: timed(path.read_bytes)

    verbs = [command("st", "message", "claim", "workers", ST_ROOT=str(root), ST_AGENT="w0") for root in roots]
    with mounts.ours(roots[0]) as short, mounts.ours(roots[1]) as long:
        reads = [reading(mount.path / "@w0/.st/claim/workers") for mount in (short, long)]
        compare("reading `.st/claim/workers`", 100, LONG, reads)
        compare("`st message claim`, with a mount running", 100, 2 * LONG, verbs)
    compare("`st message claim`, with none", 15, 3 * LONG, verbs)


def daemon_seconds(pid: int) -> float:
    """With the threads that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def work(root: Path, workers: int, one_by_one: bool) -> tuple[float, float]:
    """The CPU time of the workers and of the daemon."""
    queue(root, 0 if one_by_one else JOBS)
    with mounts.ours(root) as mount, ExitStack() as stack:
        before, daemon_before = children_seconds(), daemon_seconds(mount.pid)
        words = ("st", "run", "--mount", mount.path, "--", "sh", "-c", f"exec 2>/dev/null; {WORKER}")
        crew = [stack.enter_context(started(root, f"w{number}", *words)) for number in range(workers)]
        for number in range(JOBS):
            if one_by_one:
                job(root, number)
            while not (root / f"workers/archive/{trees.message_id(number)}.md").exists():
                time.sleep(0.002)
        (mount.path / ".st/end-waits").write_text("\n")
        for worker in crew:
            worker.wait()
        if len(os.listdir(mount.path / "alice/inbox")) != JOBS:
            raise RuntimeError("not every job was answered once")
        return children_seconds() - before, daemon_seconds(mount.pid) - daemon_before


def by_crowd(folder: Path) -> None:
    table(f"CPU for {JOBS} jobs: in all (the daemon's)", "One worker", f"{CROWD} workers", "Ratio")
    for label, one_by_one in (("all waiting at the start", False), ("sent one at a time", True)):
        one, many = (work(folder / f"crowd-{count}-{one_by_one}", count, one_by_one) for count in (1, CROWD))
        cells = (f"{duration(sum(used))} ({duration(used[1])})" for used in (one, many))
        row(label, *cells, f"{sum(many) / sum(one):.2f} ({many[1] / one[1]:.2f})")


def takeover(root: Path, mount: Path, heir: tuple[str | Path, ...], number: int) -> float:
    job(root, number)
    holding = ("st", "run", "--mount", mount, "--", "sh", "-c", 'cat "$ST_DESK/.st/claim/workers"; exec sleep 60')
    with started(root, "w0", *holding) as holder:
        assert holder.stdout
        name = holder.stdout.readline()
        with started(root, "w1", *heir) as waiter:
            assert waiter.stdout
            time.sleep(0.1)
            start = time.perf_counter()
            os.killpg(holder.pid, signal.SIGKILL)
            if waiter.stdout.readline() != name:
                raise RuntimeError(f"{name!r} did not move on")
            taken = time.perf_counter() - start
    (mount / "@w1/workers/inbox" / name.decode().strip()).rename(mount / "@w1/workers/archive" / name.decode().strip())
    return taken


def waiting(folder: Path) -> None:
    table(
        "Waiting with",
        "Has a killed worker's job in, median",
        "At worst",
        f"CPU of {CROWD} in {IDLE_SECONDS} idle seconds",
    )
    root = queue(folder / "waiting", 0)
    with mounts.ours(root) as mount:
        ways: list[tuple[str, tuple[str | Path, ...]]] = [
            ("`cat .st/claim/workers`", ("cat", mount.path / ".st/claim/workers")),
            ("`st message claim --wait`", ("st", "message", "claim", "workers", "--wait")),
        ]
        for position, (label, words) in enumerate(ways):
            times = [takeover(root, mount.path, words, 100 * position + number) for number in range(20)]
            with ExitStack() as stack:
                pids = [stack.enter_context(started(root, f"w{number}", *words)).pid for number in range(CROWD)]
                # Until the daemon's spare threads have ended.
                time.sleep(6)
                before = sum(map(processes.cpu_seconds, [mount.pid, *pids]))
                time.sleep(IDLE_SECONDS)
                idle = sum(map(processes.cpu_seconds, [mount.pid, *pids])) - before
            row(label, duration(statistics.median(times)), duration(max(times)), duration(idle))


def run(folder: Path) -> None:
    by_length(folder)
    by_crowd(folder)
    waiting(folder)
