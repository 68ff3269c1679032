"""What a watch's passes cost after one message is archived, beside a large archive and beside none."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import trees
from measure import duration, row, table
from syncing import archived, cpu_seconds, script, st

COUNT = 100_000
INTERVAL = 2
ROUNDS = 2
WAYS = [("`local:` peer", "local", 1), ("Remote peer with no `st`", "box", 1), ("Remote, both watching", "box", 2)]


def wait(condition: Callable[[], bool]) -> None:
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > 120:
            raise RuntimeError("a watch did not do its work")
        time.sleep(0.005)


class End:
    """A machine whose one peer is the root `other`. Its ssh runs the command here."""

    def __init__(self, root: Path, other: Path, peer: str) -> None:
        self.root, self.other, self.home = root, other, root.with_suffix(".home")
        trees.put(self.home / "peers.yaml", f"other: {peer}:{other}\n")
        script(self.home / "ssh", 'shift; exec sh -c "$*"')
        self.environment = {**os.environ, "ST_ROOT": str(root), "RSYNC_RSH": f"{self.home}/ssh"}
        self.environment.update(HOME=str(self.home), ST_CONFIG=str(self.home), XDG_STATE_HOME=f"{self.home}/state")

    def watch(self, stack: ExitStack, interval: int) -> None:
        words = ["st", "sync", "--watch", "--interval", f"{interval}s"]
        self.process = stack.enter_context(subprocess.Popen(words, env=self.environment, stderr=subprocess.PIPE))
        stack.callback(self.process.terminate)
        assert self.process.stderr and b"watching" in self.process.stderr.readline()

    def count_pulls(self) -> None:
        """Has the watch add a byte to a file as each pull's walk begins."""
        self.pulls = self.home / "pulls"
        self.pulls.write_text("")
        is_pull = f'[[ $* == *--dry-run*--exclude-from* && ${{@: -1}} == "{self.root}/" ]]'
        script(self.home / "bin/rsync", f'{is_pull} && echo >> {self.pulls}; exec {shutil.which("rsync")} "$@"')
        self.environment["PATH"] = f"{self.home}/bin:{os.environ['PATH']}"


def measure(folder: Path, count: int, peer: str, watches: int) -> list[float]:
    """The CPU time of every watch and rsync, over two passes of each: after archiving here, and at the peer."""
    archived(folder, count)
    ends = [End(folder / "here", folder / "there", peer), End(folder / "there", folder / "here", peer)]
    watching = ends[:watches]
    names = [st(ends[0].environment, "message", "send", "bob", "-m", "hi") for _ in range(2 * ROUNDS)]

    def cpu() -> float:
        return sum(cpu_seconds(end.process.pid) for end in watching)

    def pass_by(passes: int) -> None:
        goals = [(end.pulls, end.pulls.stat().st_size + passes) for end in watching]
        wait(lambda: all(pulls.stat().st_size >= goal for pulls, goal in goals))
        time.sleep(INTERVAL / 2)

    def archive(end: End) -> float:
        name, before = names.pop(), cpu()
        st(end.environment, "message", "archive", "bob", name)
        pass_by(2)
        assert (end.other / "bob/archive" / name).exists()
        return cpu() - before

    with ExitStack() as stack:
        for end in watching:
            end.count_pulls()
            end.watch(stack, INTERVAL)
        pass_by(3)
        return [sum(archive(end) for _ in range(ROUNDS)) / ROUNDS for end in ends]


def run(folder: Path) -> None:
    table("CPU of two passes, after one archiving", "Beside none", f"Beside {COUNT:,}", "Ratio", "At most")
    # Side by side, since they mostly sleep and only CPU time counts.
    with ThreadPoolExecutor(2 * len(WAYS)) as pool:
        runs = [
            [pool.submit(measure, folder / f"{peer}-{watches}-{count}", count, peer, watches) for count in (0, COUNT)]
            for _, peer, watches in WAYS
        ]
    for (label, _, _), (none, many) in zip(WAYS, runs, strict=True):
        for where, base, cost in zip(("here", "at the peer"), none.result(), many.result(), strict=True):
            verdict = "2" if cost <= 2 * base else "2, missed"
            row(f"{label}, archived {where}", duration(base), duration(cost), f"{cost / base:.1f}", verdict)
