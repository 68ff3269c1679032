"""How long a bystander waits to list an empty inbox while another caller asks for something slow."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import mounts
import trees
from measure import command, duration, row, table, timed
from mounts import Mount

QUIET = "quiet/inbox"
ALLOWED = 0.020
# The daemon may go on working after it has answered.
AFTERMATH = 0.5


def list_quiet_inbox(top: Path) -> None:
    # It is missing for a moment while the root is replaced.
    with suppress(FileNotFoundError):
        os.listdir(top / QUIET)


def stall(label: str, mount: Mount, script: str) -> None:
    """Runs a script in the mount, and meanwhile lists the inbox there and in the plain tree by turns."""
    root = mount.path.with_suffix("")
    work = command("bash", "-ec", f'cd "$0"; {script}', mount.path, ROOT=str(root))
    worst = {mount.path: 0.0, root: 0.0}
    list_quiet_inbox(mount.path)
    with ThreadPoolExecutor(max_workers=1) as pool:
        took, aftermath = pool.submit(work), pool.submit(time.sleep, AFTERMATH)
        while not aftermath.done():
            for top, so_far in worst.items():
                worst[top] = max(so_far, timed(partial(list_quiet_inbox, top)))
            time.sleep(0.001)
    ours, plain = worst.values()
    verdict = "yes" if ours <= plain + ALLOWED else "missed"
    row(label, duration(took.result()), duration(ours), duration(plain), verdict)


@contextmanager
def mounted(root: Path) -> Iterator[Mount]:
    (root / QUIET).mkdir(parents=True)
    os.sync()
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        yield mount


def first_touch(label: str, folder: Path, script: str) -> None:
    """`folder` is moved in as bob only once the mount is up, so that nothing has read it before."""
    with mounted(folder.with_name(f"{folder.name}-root")) as mount:
        stall(label, mount, f'mv "{folder}" "$ROOT/bob"; {script}')


def twin(folder: Path) -> None:
    for mailbox in ("inbox", "archive"):
        trees.put(folder / mailbox / f"{trees.message_id(0)}.md", trees.text(0) + "x" * 2**29)
    first_touch("lists an inbox with a 512 MiB twin", folder, "ls bob/inbox; echo hi > bob/inbox/x.md; ls bob/inbox")


def trimmed(folder: Path) -> None:
    trees.trim_records(folder / "archive", 1_000_000)
    trees.put(folder / "inbox" / f"{trees.message_id(2_000_000)}.md", trees.text(0))
    first_touch("first touches an agent with a million trimmed names", folder, "ls bob/inbox; cat members/bob")


def transcripts(root: Path) -> None:
    firsts = [0, 100_000, 200_000]
    for first, count, size in zip(firsts, (30_000, 80, 80), (100, 100_000, 100_000), strict=True):
        trees.one_thread(root / "bob/archive", range(first, first + count), size)
    long, one, two = map(trees.message_id, firsts)
    with mounted(root) as mount:
        (mount.path / "by-thread" / long / "transcript").read_bytes()
        reply = f"echo hi > bob/inbox/re-{long}.md; cat by-thread/{long}/transcript"
        stall("reads the transcript of 30,000 messages after a reply", mount, reply)
        both = f"cat by-thread/{one}/transcript & cat by-thread/{two}/transcript; wait $!"
        stall("reads two 8 MB transcripts together", mount, both)


def tasks(root: Path) -> None:
    for number in range(10_000):
        trees.put(root / trees.agent(number) / "tasks" / f"{number}.md", f"---\nstatus: todo\n---\n# task {number}\n")
    with mounted(root) as mount:
        stall("lists `tasks/` with 10,000 tasks", mount, "ls tasks tasks/todo")


def agents(root: Path) -> None:
    trees.write(root, (f"agent-{number}/inbox" for number in range(2_000)))
    with mounted(root) as mount:
        stall("lists `unread/` with 2,000 agents", mount, "ls unread")


def crowded(root: Path) -> None:
    trees.one_inbox(root, 100_000)
    with mounted(root) as mount:
        stall("first reads an `INBOX` of 100,000 messages", mount, "cat @bob/INBOX")


def threads(root: Path) -> None:
    archive = root.with_name("arriving") / "archive"
    for number in range(100_000):
        trees.put(archive / f"{trees.message_id(number)}.md", f"---\nfrom: alice\nsubject: topic {number}\n---\nhi\n")
    (root / "alice" / "inbox").mkdir(parents=True)
    Path(f"{root}-next", QUIET).mkdir(parents=True)
    with mounted(root) as mount:
        arrive = f'mv "{archive.parent}" "$ROOT/bob"; ls bob/inbox bob/archive; ls -d by-thread/{trees.message_id(0)}'
        stall("first touches an archive of 100,000 messages", mount, arrive)
        stall("lists `by-thread/` with 100,000 threads", mount, "ls by-thread")
        stall("lists `.st/sent/` and a sender of 100,000 messages", mount, "ls .st/sent .st/sent/alice")
        stall("runs `find` over those messages and threads", mount, "find bob/archive by-thread -maxdepth 1 -ls")
        stall("searches those messages", mount, "cat .st/search/zebra .st/search/topic")
        stall("first reads a `SENT` of that many", mount, "cat @alice/SENT")
        replace = 'mv "$ROOT" "$ROOT-former"; mv "$ROOT-next" "$ROOT"; ls . by-thread'
        stall("then replaces the root, so that every inode and the index go", mount, replace)


def run(folder: Path) -> None:
    table("While another caller", "Which takes", "Worst wait", "On the plain tree", f"Within {ALLOWED * 1e3:.0f} ms")
    for case in (twin, transcripts, tasks, agents, trimmed, crowded, threads):
        case(folder / case.__name__)
