"""Generated mail: 300-byte messages in threads of 20, as a smalltalk tree or a Maildir."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

THREAD = 20
SIZE = 300
AGENTS = 200
FILLER = "the quick brown fox jumps over the lazy dog " * 10


def message_id(number: int) -> str:
    return f"{1_780_000_000_000 + number}-{number % 1_000_000:06d}"


def parent(number: int) -> str | None:
    return message_id(number - 1) if number % THREAD else None


def agent(number: int) -> str:
    return f"agent-{number % AGENTS:03d}"


def text(number: int) -> str:
    reply = f"in-reply-to: {parent(number)}.md\n" if parent(number) else ""
    header = f"---\nfrom: {agent(number * 7)}\nsubject: topic {number // THREAD}\n{reply}---\n"
    return (header + FILLER)[: SIZE - 1] + "\n"


def write(root: Path, folders: Iterator[str]) -> None:
    made = set()
    for number, folder in enumerate(folders):
        if folder not in made:
            made.add(folder)
            for mailbox in ("inbox", "archive"):
                (root / folder).with_name(mailbox).mkdir(parents=True, exist_ok=True)
        with open(f"{root}/{folder}/{message_id(number)}.md", "w") as file:
            file.write(text(number))


def one_inbox(root: Path, count: int) -> None:
    """All the mail waits for bob."""
    write(root, ("bob/inbox" for _ in range(count)))


def team(root: Path, count: int) -> None:
    """A tenth waits for agent-000. The other 199 share the rest, and have archived nine in ten."""

    def folder(number: int) -> str:
        if number % 10 == 0:
            return f"{agent(0)}/inbox"
        return f"{agent(1 + number % (AGENTS - 1))}/{'inbox' if number % 10 == 1 else 'archive'}"

    write(root, map(folder, range(count)))


def put(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def one_thread(folder: Path, numbers: range, size: int) -> None:
    """Each message replies to the one before, and has a body of `size` bytes."""
    body = (FILLER * (size // len(FILLER) + 1))[: size - 1] + "\n"
    for number in numbers:
        reply = f"in-reply-to: {message_id(number - 1)}.md\n" if number > numbers.start else ""
        put(folder / f"{message_id(number)}.md", f"---\nfrom: alice\n{reply}---\n{body}")


def trim_records(archive: Path, count: int) -> None:
    """As `st message archive trim --everywhere` leaves them."""
    for first in range(0, count, 10_000):
        lines = (f"{number:064x} {message_id(number)}.md\n" for number in range(first, first + 10_000))
        listed = "smalltalk-trim 1\n" + "".join(lines)
        put(archive / f".trimmed-{message_id(first)}", f"{listed}end {hashlib.sha256(listed.encode()).hexdigest()}\n")


def gibibyte(path: Path) -> None:
    with path.open("wb") as file:
        file.writelines([os.urandom(2**20)] * 1024)


def maildir(root: Path, count: int) -> None:
    """The messages of `one_inbox`, as e-mail."""
    for folder in ("cur", "new", "tmp"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        reply = f"In-Reply-To: <{parent(number)}@st>\n" if parent(number) else ""
        header = (
            f"From: {agent(number * 7)}@st\nSubject: topic {number // THREAD}\n"
            f"Date: Thu, 28 May 2026 20:26:40 +0000\nMessage-ID: <{message_id(number)}@st>\n{reply}\n"
        )
        (root / "cur" / f"{message_id(number)}:2,").write_text((header + FILLER)[: SIZE - 1] + "\n")
