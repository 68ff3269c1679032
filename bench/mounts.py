"""Starting and watching the mounts under test."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Mount:
    path: Path
    pid: int

    def wait_for_index(self) -> None:
        (self.path / "by-thread" / "absent").exists()

    def memory_mib(self) -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS:")) / 1024

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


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
