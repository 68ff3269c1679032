"""Sync with a peer that runs no `st`: what an idle run moves, and what a watch costs beside a large archive."""

import os
import shutil
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import trees
from measure import duration, row, table

INTERVAL = 5
ROUNDS = 4
MESSAGES_PER_INTERVAL = 4
LINKS = 10_000


def script(path: Path, text: str) -> None:
    trees.put(path, f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


def machine(folder: Path, peer: str) -> dict[str, str]:
    """The environment for the root `folder/here`, whose one peer is `folder/there`. Its ssh runs the command here."""
    trees.put(folder / "peers.yaml", f"backup: {peer}:{folder}/there\n")
    script(folder / "ssh", 'shift; exec sh -c "$*"')
    return {**os.environ, "ST_ROOT": f"{folder}/here", "ST_CONFIG": str(folder), "RSYNC_RSH": f"{folder}/ssh"}


def st(environment: dict[str, str], *words: str) -> str:
    return subprocess.run(["st", *words], env=environment, check=True, capture_output=True, text=True).stdout.strip()


def idle(folder: Path, peer: str) -> list[str]:
    """What rsync sends and receives, by its own count, in the first and second sync after each step."""
    environment, log = machine(folder, peer), folder / "log"
    script(
        folder / "bin/rsync", f'[ $1 = --server ] || set -- --log-file={log} "$@"; exec {shutil.which("rsync")} "$@"'
    )
    environment.update(PATH=f"{folder}/bin:{os.environ['PATH']}", ST_AGENT="bob")

    def moved() -> str:
        log.write_text("")
        st(environment, "sync", "--all")
        totals = [line.replace(",", "").split() for line in log.read_text().splitlines() if "] sent " in line]
        return f"{sum(int(words[4]) + int(words[7]) for words in totals):,} B"

    name = trees.message_id(0)
    trees.put(folder / f"here/bob/inbox/{name}.md", trees.text(0))
    (folder / f"here/bob/inbox/{name}.bin").write_bytes(os.urandom(30_000_000))
    moved()
    st(environment, "message", "archive", f"{name}.md", "--with-attachments")
    archived = [moved(), moved()]
    st(environment, "message", "archive", "trim", "--keep-last", "0", "--with-attachments", "--everywhere")
    return [*archived, moved(), moved()]


def cpu_seconds(pid: int) -> float:
    """That of a process, and of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def archived(folder: Path, count: int) -> None:
    """Gives bob the same `count` archived in `folder/here` and `folder/there`."""
    for root in (folder / "here", folder / "there"):
        for mailbox in ("inbox", "archive"):
            (root / "bob" / mailbox).mkdir(parents=True)
    # Nothing reads these, so they are hard links, which are quick to make.
    for number in range(count):
        original = folder / f"original-{number // LINKS}"
        if number % LINKS == 0:
            original.write_text(trees.text(number))
        for root in (folder / "here", folder / "there"):
            os.link(original, f"{root}/bob/archive/{trees.message_id(number)}.md")


class Watch:
    """A watch of a root where bob has `count` archived, as he has at the peer."""

    def __init__(self, folder: Path, count: int) -> None:
        self.here, self.there = folder / "here", folder / "there"
        self.environment = machine(folder, "local")
        archived(folder, count)

    def start(self, stack: ExitStack) -> None:
        words = ["st", "sync", "--watch", "--interval", f"{INTERVAL}s"]
        self.process = stack.enter_context(subprocess.Popen(words, env=self.environment, stderr=subprocess.PIPE))
        stack.callback(self.process.terminate)
        assert self.process.stderr and b"watching" in self.process.stderr.readline()

    def cpu(self) -> float:
        """That of `st` and of the rsyncs that have ended, which here include the peer's."""
        return cpu_seconds(self.process.pid)

    def send(self) -> float:
        """From the end of a send until the peer has the message."""
        name = st(self.environment, "message", "send", "bob", "-m", "hi")
        start = time.perf_counter()
        while not (self.there / "bob/inbox" / name).exists():
            if time.perf_counter() - start > 600:
                raise RuntimeError("a message was not pushed")
            time.sleep(0.002)
        return time.perf_counter() - start

    def pull(self, is_sending: bool = False) -> list[float]:
        """Waits for a pull to bring a status, and gives the delays of the messages that are sent meanwhile."""
        text, status, delays = f"busy {time.time()}\n", self.here / "bob/status", []
        trees.put(self.there / "bob/status", text)
        while not status.exists() or status.read_text() != text:
            if is_sending:
                delays.append(self.send())
            time.sleep(0.3)
        return delays

    def steadily(self, messages: int) -> tuple[float, list[float]]:
        """The CPU time of an interval in which `messages` are sent, and their delays."""
        cpu, start, delays = self.cpu(), time.monotonic(), []
        for turn in range(1, ROUNDS * messages + 1):
            delays.append(self.send())
            time.sleep(max(0, start + turn * INTERVAL / messages - time.monotonic()))
        time.sleep(max(0, start + ROUNDS * INTERVAL - time.monotonic()))
        return (self.cpu() - cpu) / ROUNDS, delays

    def measure(self) -> list[float]:
        with ExitStack() as stack:
            self.start(stack)
            first = self.pull(is_sending=True)
            self.pull()
            self.pull()
            idle_cpu, _ = self.steadily(0)
            busy_cpu, delays = self.steadily(MESSAGES_PER_INTERVAL)
            return [statistics.median(delays), statistics.median(first), idle_cpu, busy_cpu]


def run(folder: Path, counts: list[int]) -> None:
    table("Moved by `st sync --all`, 30 MB attachment", "Archived", "Then idle", "Trimmed", "Then idle")
    for label, peer in [("`local:` peer", "local"), ("Remote peer", "box")]:
        row(label, *idle(folder / peer, peer))

    busy = f"CPU, {MESSAGES_PER_INTERVAL} messages an interval"
    table("Archived", "Delay", "Delay in the first pass", f"CPU, idle {INTERVAL} s interval", busy)
    none: list[float] = []
    for count in [0, *counts]:
        figures = Watch(folder / str(count), count).measure()
        # With none, the first pass is over too soon to time.
        none = none or [figures[0], figures[0], *figures[2:]]
        row(f"{count:,}", *(f"{duration(one)} ({one / base:.1f})" for one, base in zip(figures, none, strict=True)))
        shutil.rmtree(folder / str(count))
