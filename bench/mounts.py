"""Starting and watching the mounts under test."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import processes


@dataclass
class Mount:
    path: Path
    pid: int

    def wait_for_index(self) -> None:
        (self.path / "by-thread" / "absent").exists()

    def memory_mib(self) -> float:
        return processes.memory_mib(self.pid)

    def cpu_seconds(self) -> float:
        return processes.cpu_seconds(self.pid)


@contextmanager
def ours(root: Path, durable: bool = False) -> Iterator[Mount]:
    path = root.with_suffix(".st")
    environment = {**os.environ, "ST_FSYNC": str(int(durable))}
    subprocess.run(["st", "mount", path, "--root", root], env=environment, stdout=subprocess.DEVNULL, check=True)
    try:
        yield Mount(path, int((path / ".st" / "pid").read_text()))
    finally:
        subprocess.run(["st", "unmount", "--lazy", path], stdout=subprocess.DEVNULL, check=True)


@contextmanager
def bindfs(root: Path) -> Iterator[Path]:
    path = root.with_suffix(".bindfs")
    path.mkdir(exist_ok=True)
    subprocess.run(["bindfs", "--no-allow-other", root, path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["fusermount3", "-uz", path], check=True)
