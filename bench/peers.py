"""10,000 messages: ours against the plain folder, bindfs, mblaze and notmuch."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import mounts
import trees
from measure import Trial, by_turns, command, duration, row, table, timed

COUNT = 10_000
SENDS = 2_000
WRITERS = 8

READS: dict[str, Callable[[Path], Trial]] = {
    "`ls`": lambda folder: command("ls", folder),
    "`ls -l`": lambda folder: command("ls", "-l", folder),
    "`cat *`": lambda folder: command("sh", "-c", 'cd "$0" && cat *', folder),
    "`grep -r`": lambda folder: command("grep", "-r", "needle", folder, codes=(1,)),
}


def compare(work: str, peer: str, times: list[float], must: float | None = None) -> None:
    ratio = times[0] / times[1]
    verdict = "" if must is None else f"{must}" if round(ratio, 2) <= must else f"{must}, missed"
    row(work, peer, duration(times[0]), duration(times[1]), f"{ratio:.2f}", verdict)


@contextmanager
def one_core_busy() -> Iterator[None]:
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def idle_and_busy(root: Path) -> None:
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        for state in ("idle", "one core busy"):
            with nullcontext() if state == "idle" else one_core_busy():
                for work, must in [("`cat *`", 1.9), ("`grep -r`", 3.3)]:
                    ours, plain = (READS[work](top / "bob/inbox") for top in (mount.path, root))
                    compare(f"{work}, {state}", "plain", by_turns(21, ours, plain), must)
                cat, before = READS["`cat *`"](mount.path / "bob/inbox"), mount.cpu_seconds()
                wall = sum(cat() for _ in range(10))
                used = mount.cpu_seconds() - before
                compare(
                    f"The daemon's share of a core during `cat *`, {state}", "the time taken", [used / 10, wall / 10]
                )


def warm_reads(root: Path) -> None:
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        for work in ("`ls`", "`ls -l`"):
            compare(work, "plain", by_turns(21, *(READS[work](top / "bob/inbox") for top in (mount.path, root))), 1.0)
        grep = READS["`grep -r`"]
        copy = shutil.copytree(mount.path / "by-thread", root.with_name("threads"))
        os.sync()
        ours, inbox, copied = by_turns(21, grep(mount.path / "by-thread"), grep(root / "bob/inbox"), grep(copy))
        compare("`grep -r by-thread`", "the plain inbox", [ours, inbox], 3.3)
        compare("`grep -r by-thread`", "a plain copy of it", [ours, copied], 3.3)


def first_touch(root: Path, work: str, folder: str, must: float) -> None:
    read = READS[work]

    def through_ours() -> float:
        with mounts.ours(root) as mount:
            mount.wait_for_index()
            return read(mount.path / folder)()

    def through_bindfs() -> float:
        with mounts.bindfs(root) as path:
            return read(path / "bob/inbox")()

    label = work if folder == "bob/inbox" else f"{work[:-1]} {folder}`"
    compare(f"{label}, first touch", "bindfs", by_turns(7, through_ours, through_bindfs, warm_ups=1), must)


def attachment(root: Path) -> None:
    name = f"bob/inbox/{trees.message_id(0)}.bin"
    (root / name).parent.mkdir(parents=True)
    trees.gibibyte(root / name)

    def through_ours() -> float:
        with mounts.ours(root) as mount:
            return command("cat", mount.path / name)()

    def through_bindfs() -> float:
        with mounts.bindfs(root) as path:
            return command("cat", path / name)()

    ours, bound, plain = by_turns(5, through_ours, through_bindfs, command("cat", root / name), warm_ups=1)
    compare("`cat` of a 1 GiB attachment, first touch", "bindfs", [ours, bound])
    compare("`cat` of a 1 GiB attachment, first touch", "plain", [ours, plain])


def in_a_new_inbox(top: Path, label: str, send: Callable[[Path], float]) -> Trial:
    """Every round writes in an empty folder, so that neither side meets a fuller one."""
    rounds = iter(range(1000))

    def trial() -> float:
        inbox = top / f"{label}-{next(rounds)}" / "inbox"
        inbox.mkdir(parents=True, exist_ok=True)
        return send(inbox)

    return trial


def quick_sends(root: Path) -> None:
    loop = f'for ((n = 0; n < {SENDS}; n++)); do echo hello > "$0/m$n.md"; done'
    with mounts.ours(root) as mount, mounts.bindfs(root.with_name("beside")) as bound:
        mount.wait_for_index()
        # With ST_FSYNC=0, `sync` only waits for the deliveries.
        ours = in_a_new_inbox(mount.path, "echo", lambda inbox: command("bash", "-c", loop + '; sync "$0"', inbox)())
        theirs = in_a_new_inbox(bound, "echo", lambda inbox: command("bash", "-c", loop, inbox)())
        compare("send by `echo`, `ST_FSYNC=0`", "bindfs", [time / SENDS for time in by_turns(9, ours, theirs)], 1.5)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def in_writers(write: Callable[[str], object]) -> None:
    children = []
    for writer in range(WRITERS):
        if child := os.fork():
            children.append(child)
            continue
        try:
            for number in range(SENDS // WRITERS):
                write(f"{writer}-{number}.md")
            os._exit(0)
        finally:
            os._exit(1)
    if sum(os.waitpid(child, 0)[1] for child in children):
        raise RuntimeError("a writer failed")


def durable_sends(root: Path) -> None:
    text = trees.text(0).replace("from: agent-000", "from: alice").encode()

    def write(path: Path, is_synced: bool) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.write(descriptor, text)
        if is_synced:
            os.fsync(descriptor)
        os.close(descriptor)

    def through_ours(inbox: Path) -> None:
        in_writers(lambda name: write(inbox / name, is_synced=False))
        sync(inbox)

    def by_hand(inbox: Path) -> None:
        def send(name: str) -> None:
            write(inbox / f".{name}", is_synced=True)
            os.rename(inbox / f".{name}", inbox / name)
            sync(inbox)

        in_writers(send)

    with mounts.ours(root, durable=True) as mount:
        mount.wait_for_index()
        ours = in_a_new_inbox(mount.path, "durable", lambda inbox: timed(lambda: through_ours(inbox)))
        theirs = in_a_new_inbox(root.with_name("beside"), "durable", lambda inbox: timed(lambda: by_hand(inbox)))
        times = [time / SENDS for time in by_turns(7, ours, theirs, warm_ups=1)]
        compare(f"durable sends, {WRITERS} writers", "write, fsync, rename, fsync", times, 1.0)


def command_line(root: Path) -> None:
    maildir, settings = root.with_name("maildir"), root.with_name("notmuch-config")
    trees.maildir(maildir, COUNT)
    settings.write_text(f"[database]\npath={maildir}\n")
    subprocess.run(["notmuch", f"--config={settings}", "new", "--quiet"], check=True)
    os.sync()

    def st(*words: str) -> Trial:
        return command("st", "message", *words, ST_ROOT=str(root), ST_FSYNC="0")

    member = trees.message_id(COUNT // 2 + 7)
    compare("`st message ls`", "`ls`", by_turns(51, st("ls", "bob"), command("ls", root / "bob/inbox")), 1.0)

    def with_no_cache() -> float:
        shutil.rmtree(os.environ["XDG_STATE_HOME"], ignore_errors=True)
        return st("thread", member)()

    mthread = command("sh", "-c", 'mlist "$0" | mthread', maildir)
    compare("`st message thread`, no mount or cache", "`mlist \\| mthread`", by_turns(21, with_no_cache, mthread), 0.3)
    times = by_turns(21, st("thread", member), mthread)
    compare("`st message thread`, no mount, cached", "`mlist \\| mthread`", times, 0.3)
    notmuch = command("notmuch", f"--config={settings}", "show", "--entire-thread", "--body=false", f"id:{member}@st")
    compare("`st message thread`, no mount, cached", "`notmuch show`", by_turns(21, st("thread", member), notmuch), 1.0)
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        compare("`st message thread`, with a mount", "`notmuch show`", by_turns(51, st("thread", member), notmuch), 1.0)

    source, copies = root / "bob/inbox" / f"{member}.md", iter(range(1000))

    def copy() -> float:
        return command("cp", source, root.with_name("beside") / str(next(copies)))()

    compare("`st message send`, `ST_FSYNC=0`", "`cp`", by_turns(301, st("send", "bob", "-m", "hello"), copy), 1.5)


def run(folder: Path, only_reads: bool) -> None:
    root = folder / "root"
    trees.one_inbox(root, COUNT)
    root.with_name("beside").mkdir()
    os.sync()
    table("Work", "Against", "Ours", "Theirs", "Ratio", "At most")
    idle_and_busy(root)
    if only_reads:
        return
    warm_reads(root)
    for work, must in zip(READS, (1.5, 1.0, 1.0, 1.0), strict=True):
        first_touch(root, work, "bob/inbox", must)
    first_touch(root, "`grep -r`", "by-thread", 1.0)
    command_line(root)
    quick_sends(root)
    durable_sends(root)
    attachment(folder / "large")
