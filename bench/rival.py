"""Against hcom: a send, and from a send until the recipient's wait has exited.

hcom writes hooks and can look for updates. So both programs run with a scratch home, no other variable,
and no network but loopback.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from measure import Trial, by_turns, duration, row, table, timed

RELEASE = "hcom==0.7.31"
VENV = Path(os.environ.get("CARGO_TARGET_DIR", "target")).resolve() / "rival"
ROUNDS = 60
# Long enough for a waiter to have gone to sleep.
PAUSE = 0.15


def start(words: list[str], variables: dict[str, str]) -> subprocess.Popen[bytes]:
    null = subprocess.DEVNULL
    return subprocess.Popen(words, env=variables, stdin=null, stdout=subprocess.PIPE, stderr=null)


def finish(program: subprocess.Popen[bytes]) -> bytes:
    output, _ = program.communicate()
    if program.returncode:
        raise RuntimeError(f"{program.args!r} ended with status {program.returncode}")
    return output


def trials(variables: dict[str, str], send: list[str], wait: list[str], clear: list[str]) -> tuple[Trial, Trial]:
    """The send alone, and the send with a waiter."""

    def alone() -> float:
        time.sleep(PAUSE / 10)
        took = timed(lambda: finish(start(send, variables)))
        finish(start(clear, variables))
        return took

    def awaited() -> float:
        waiter = start(wait, variables)
        time.sleep(PAUSE)
        began = time.perf_counter()
        sender = start(send, variables)
        heard = finish(waiter)
        took = time.perf_counter() - began
        finish(sender)
        if not heard:
            raise RuntimeError(f"{wait} printed nothing")
        if clear != wait:
            finish(start(clear, variables))
        return took

    return alone, awaited


def compare(folder: Path, st: str) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.chdir(folder)
    hcom = str(VENV / "bin/hcom")
    ours = {"HOME": str(folder), "ST_ROOT": str(folder / "root")}
    theirs = {"HOME": str(folder), "HCOM_DIR": str(folder / "hcom")}
    for agent in ("alice", "bob"):
        finish(start([st, "status", agent, "--set", "available"], ours))
        finish(start([hcom, "start", "--as", agent], theirs))
    our_trials = trials(
        ours,
        [st, "message", "send", "bob", "--from", "alice", "-m", "ready?"],
        [st, "wait", "bob", "--timeout", "10s"],
        [st, "message", "archive", "bob", "--all"],
    )
    listen = [hcom, "listen", "--name", "bob", "--timeout", "10"]
    their_trials = trials(theirs, [hcom, "send", "@bob", "--name", "alice", "--", "ready?"], listen, listen)
    table("Work", "Against", "Ours", "Theirs", "Ratio")
    names = [("`st message send`", "`hcom send`"), ("From that until `st wait` has exited", "`hcom listen`")]
    for (work, against), one, other in zip(names, our_trials, their_trials, strict=True):
        mine, rival = by_turns(ROUNDS, one, other)
        row(work, against, duration(mine), duration(rival), f"{mine / rival:.2f}")


def run(folder: Path) -> None:
    if not (VENV / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    subprocess.run([VENV / "bin/pip", "install", "--quiet", "--only-binary", ":all:", RELEASE], check=True)
    apart = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    subprocess.run([*apart, sys.executable, "-B", __file__, folder, shutil.which("st") or "st"], check=True)


if __name__ == "__main__":
    compare(Path(sys.argv[1]), sys.argv[2])
