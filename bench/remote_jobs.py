"""How soon a worker on another machine has a job that was sent at the queue's home, with both ends watching."""

import os
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trees
from measure import duration, row, table
from passes import End, wait
from syncing import st

INTERVAL = 5
JOBS = 7


@contextmanager
def sshd(folder: Path) -> Iterator[str]:
    """An sshd on loopback. Gives the ssh command that reaches it, whatever the host is called."""
    folder.mkdir()
    if os.geteuid() == 0:
        # As root, sshd insists on the empty folder that its service would have made.
        Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {folder}/host", f"AuthorizedKeysFile {folder}/user.pub"]
    server += ["PidFile none", "AuthenticationMethods publickey", "DisableForwarding yes", "StrictModes no"]
    server += ["PermitUserRC no", "UseDNS no", f"SetEnv HOME={folder}"]
    client = ["HostName 127.0.0.1", f"Port {port}", f"IdentityFile {folder}/user", "IdentitiesOnly yes"]
    client += [f"UserKnownHostsFile {folder}/known", "BatchMode yes"]
    trees.put(folder / "server", "\n".join(server))
    trees.put(folder / "client", "\n".join(client))
    trees.put(folder / "known", f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "server", "-E", folder / "log"]) as daemon:
        try:
            wait(lambda: (folder / "log").exists() and "Server listening" in (folder / "log").read_text())
            yield f"ssh -F {folder}/client"
        finally:
            daemon.terminate()


def delays(folder: Path, ssh: str | None) -> list[float]:
    """From the end of a send at the home until a claim that was waiting on the other machine has printed the job."""
    home, away = End(folder / "home", folder / "away", "box"), End(folder / "away", folder / "home", "box")
    for end in (home, away):
        (end.root / "workers/inbox").mkdir(parents=True)
        end.environment.update({"RSYNC_RSH": ssh} if ssh else {}, ST_AGENT="worker")

    def send() -> str:
        return st({**home.environment, "ST_AGENT": "alice"}, "message", "send", "workers", "-m", "work")

    def delay() -> float:
        words = ["st", "message", "claim", "workers", "--timeout", "60s"]
        with subprocess.Popen(words, env=away.environment, stdout=subprocess.PIPE, text=True) as claim:
            # What the last job set going ends meanwhile.
            time.sleep(1.7)
            job, start = send(), time.perf_counter()
            assert claim.stdout and claim.stdout.readline().strip() == job
            taken = time.perf_counter() - start
        st(away.environment, "message", "archive", "workers", job)
        return taken

    st(home.environment, "sync")
    first = send()
    st(home.environment, "message", "claim", "workers")
    st(home.environment, "message", "archive", "workers", first)
    st(home.environment, "sync")
    with ExitStack() as stack:
        for end in (home, away):
            end.watch(stack, INTERVAL)
        return [delay() for _ in range(JOBS)]


def run(folder: Path) -> None:
    table(f"A remote worker has a job, `--interval {INTERVAL}s`", "Median", "Slowest", "At most")
    with sshd(folder / "sshd") as ssh:
        shared = f"{ssh} -o ControlMaster=auto -o ControlPath={folder}/master -o ControlPersist=3"
        ways = [("No ssh", None), ("ssh on loopback, `ControlMaster`", shared), ("ssh on loopback", ssh)]
        for number, (label, command) in enumerate(ways):
            times = delays(folder / str(number), command)
            verdict = duration(1 + INTERVAL) + ("" if max(times) <= 1 + INTERVAL else ", missed")
            row(label, duration(statistics.median(times)), duration(max(times)), verdict)
