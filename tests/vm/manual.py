"""The manual's examples, typed as printed."""

import re
from pathlib import Path

from machine import Machine

SOURCE = Path(__file__).parents[2]


def blocks(page: str, language: str) -> list[str]:
    return re.findall(f"```{language}\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)


def outline(text: str) -> list[list[str]]:
    """Without the ids, times and paths that differ from run to run. A login shell calls itself -bash."""
    lines = (line.removeprefix("-bash").removeprefix("bash").split() for line in text.strip().splitlines())
    return [[word for word in line if len(word) == 1 or not re.search(r"\d", word)] for line in lines]


def type_session(machine: Machine, session: str) -> None:
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        command, _, printed = step.partition("\n")
        output = machine.ann.run(command)
        assert outline(output) == outline(printed), f"`{command}` printed:\n{output}"


def readme(machine: Machine) -> None:
    machine.ann.run("st mount")
    type_session(machine, blocks("README.md", "console")[0])
    machine.ann.run("cd && st doctor && st check")


def team(machine: Machine) -> None:
    """The manager and two workers of shell-agents.md."""
    for name, script in zip(["worker.sh", "manager.sh"], blocks("docs/shell-agents.md", "sh"), strict=False):
        (machine.share / name).write_text(script)
    machine.ann.run("bash /share/team.sh")
