"""Where a scene runs: namespaces of its own with only loopback, a scratch HOME, a tree and the scripted model."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from model import KEY_PREFIX, Json, Model

PATIENCE_S = 120
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def run_isolated(script: str, arguments: list[str], st: Path, programs: Path) -> int:
    """Runs a Python script as the first process of new namespaces, so that nothing it starts outlives it."""
    # Not in /tmp, which sandboxes may write anyway.
    with tempfile.TemporaryDirectory(prefix="st-", dir="/var/tmp") as scratch:
        Path(scratch, "bin").mkdir()
        shutil.copy(st, f"{scratch}/bin/st")
        Path(scratch, "bin/node").symlink_to(shutil.which("node") or "node")
        user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
        unshare = ["unshare", *user, "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
        # The shell stays, to reap orphans.
        command = [*unshare, "sh", "-c", '"$@"; exit', "sh", sys.executable, "-B", script, *arguments]
        environment = {"PATH": SYSTEM_PATH, "SCRATCH": scratch, "PROGRAMS": str(programs)}
        return subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=False).returncode


def eventually(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)


class World:
    def __init__(self) -> None:
        assert os.getppid() == 1 and socket.if_nameindex() == [(1, "lo")], "not isolated: use scripts/test-harnesses"
        scratch = Path(os.environ["SCRATCH"])
        self.bin, self.programs, self.home = scratch / "bin", scratch / "programs", scratch / "home"
        self.project, self.mount = self.home / "project", self.home / "st"
        self.root = self.home / ".local/state/smalltalk"
        self.socket = str(scratch / "tmux")
        self.env = {"PATH": f"{self.bin}:{SYSTEM_PATH}", "HOME": str(self.home), "SHELL": "/bin/bash"}
        self.env |= {"LANG": "C.UTF-8", "TERM": "xterm-256color"}
        for folder in self.programs, self.project:
            folder.mkdir(parents=True)
        self.run("ip", "link", "set", "lo", "up")
        self.run("mount", "--bind", os.environ["PROGRAMS"], str(self.programs))
        self.run("mount", "-t", "tmpfs", "tmp", "/tmp")
        self.run("git", "init", "--quiet")
        self.write(".profile", f"PATH={self.env['PATH']}\n")
        (self.root / "pat/inbox").mkdir(parents=True)
        (self.root / "pat/archive").mkdir()
        self.model = Model()
        self.panes: list[Pane] = []

    def write(self, path: str, content: str | Json) -> None:
        """Writes a file under HOME."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, *command: str, env: dict[str, str] | None = None) -> str:
        ran = subprocess.run(
            command,
            env=self.env | (env or {}),
            cwd=self.project,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
            check=False,
        )
        assert ran.returncode == 0, f"{shlex.join(command)} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}"
        return ran.stdout

    def send(self, to: str, subject: str, priority: str = "normal") -> str:
        """Sends a message from pat, who is a person, and returns its name."""
        flags = ["--subject", subject, "--priority", priority, "-m", f"The body of {subject}."]
        return self.run("st", "message", "send", to, *flags, env={"ST_AGENT": "pat"}).strip()

    def mail(self, agent: str, mailbox: str = "inbox") -> list[Json]:
        """The messages in a mailbox of the plain tree, oldest first."""
        names = self.run("st", "message", "ls", agent, "--json", *(["--archive"] if mailbox == "archive" else []))
        read = (self.run("st", "message", "read", agent, row["filename"], "--json") for row in json.loads(names))
        return [json.loads(text)["message"] for text in read]

    def key(self, agent: str) -> str:
        return KEY_PREFIX + agent


class Pane:
    """A tmux session, on the world's own socket."""

    def __init__(self, world: World, name: str, command: list[str], env: dict[str, str]) -> None:
        self.world, self.name = world, name
        script = shlex.join(["env", *(f"{key}={value}" for key, value in env.items()), *command]) + "; sleep infinity"
        self.tmux("new-session", "-d", "-s", name, "-x", "100", "-y", "32", script)
        world.panes.append(self)

    def tmux(self, *arguments: str) -> str:
        return self.world.run("tmux", "-u", "-f", "/dev/null", "-S", self.world.socket, *arguments)

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p", "-t", f"={self.name}:")

    def shows(self, text: str) -> None:
        eventually(f"{self.name}'s screen shows {text!r}", lambda: text in self.screen())

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", "-t", f"={self.name}:", *keys)

    def type(self, text: str) -> None:
        self.press("-l", text)
        self.shows(text[-20:])

    def submit(self, text: str) -> None:
        self.type(text)
        time.sleep(1)
        self.press("Enter")
