"""The differences that the next release means to make. Empty the table when scripts/check-release names a new one."""

from typing import NamedTuple


class Meant(NamedTuple):
    """In the steps whose command matches `command`, whatever matches `text` is left out of both outputs."""

    command: str
    text: str
    reason: str


MEANT: list[Meant] = [
    Meant(
        command=r"^st overview (?!.*--json)",
        text=r"workers +(offline|queue) +(last active <age> ago|—)$",
        reason="The text marks a queue as one, and shows when an agent itself last acted. The JSON is as it was.",
    ),
]
