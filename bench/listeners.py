"""The programs that wait for mail with no mount, on an inbox of 10,000."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import processes
import trees
from measure import duration, row, table

BACKLOG = 10_000
IDLE_SECONDS = 20
GREETING: list[dict[str, object]] = [
    {
        "id": 0,
        "method": "initialize",
        "params": {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        },
    },
    {"method": "notifications/initialized"},
]


def listen(root: Path, words: list[str], greeting: str, first_number: int) -> None:
    environment = {**os.environ, "ST_ROOT": str(root), "ST_AGENT": "bob"}
    inbox, staged = root / "bob/inbox", root.with_name("staged")
    with subprocess.Popen(words, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        try:
            assert program.stdin and program.stdout
            print(greeting, file=program.stdin, flush=True)
            newest = max(os.listdir(inbox))
            while newest not in program.stdout.readline():
                pass
            times = []
            for number in range(first_number, first_number + 100):
                name = f"{trees.message_id(number)}.md"
                staged.write_text(trees.text(0))
                time.sleep(0.01)
                start = time.perf_counter()
                staged.rename(inbox / name)
                if name not in program.stdout.readline():
                    raise RuntimeError(f"{name} was not the next to be announced")
                times.append(time.perf_counter() - start)
            before = processes.cpu_seconds(program.pid)
            time.sleep(IDLE_SECONDS)
            idle, memory = processes.cpu_seconds(program.pid) - before, processes.memory_mib(program.pid)
            row(f"`{' '.join(words)}`", duration(statistics.median(times)), duration(idle), f"{memory:.1f} MiB")
        finally:
            program.terminate()


def notify(root: Path) -> None:
    """A job for bob is timed to its row, which waits three seconds on purpose."""
    environment = {**os.environ, "ST_ROOT": str(root), "ST_AGENT": "bob"}
    words = ["st", "notify", "--", "cat"]
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, text=True) as program:
        try:
            assert program.stdout
            times = []
            for number in range(5):
                start = time.perf_counter()
                send = ["st", "message", "send", "bob", "--job", f"choice-{number}", "-m", "Which?"]
                subprocess.run(send, env=environment, stdout=subprocess.DEVNULL, check=True)
                if f"choice-{number}" not in program.stdout.readline():
                    raise RuntimeError(f"choice-{number} was not the next to be told of")
                times.append(time.perf_counter() - start)
            time.sleep(1)
            before = processes.cpu_seconds(program.pid)
            time.sleep(IDLE_SECONDS)
            idle, memory = processes.cpu_seconds(program.pid) - before, processes.memory_mib(program.pid)
            row(f"`{' '.join(words)}`", duration(statistics.median(times)), duration(idle), f"{memory:.1f} MiB")
        finally:
            program.terminate()


def run(folder: Path) -> None:
    root = folder / "root"
    trees.one_inbox(root, BACKLOG)
    table("Program", "Announces a new message in, median", f"CPU in {IDLE_SECONDS} idle seconds", "Memory")
    greeting = "\n".join(json.dumps({"jsonrpc": "2.0", **message}) for message in GREETING)
    listen(root, ["st", "mcp", "--channel"], greeting, BACKLOG)
    listen(root, ["st", "watch", "bob"], "", 2 * BACKLOG)
    notify(root)
