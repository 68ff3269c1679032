"""The scenes about what needs a person."""

import json
import shlex
import time
from collections.abc import Callable

from activity import approve
from programs import Pi, Program
from scenes import EVERY, open_terminal
from world import Pane, eventually


def needs(program: Program) -> None:
    """A dialog is a need at once, with a command that leads to it. A person is told once it has stood 20 s."""
    world = program.world
    program.ask_first()
    pane = open_terminal(program, "alice")
    told = world.home / "told"
    notifier = Pane(world, "notify", ["st", "notify", "--", "tee", "-a", str(told)], {"ST_AGENT": "pat"})
    notifier.shows("watching")
    assert world.run("st", "needs") == ""
    world.model.scripts["alice"].append(program.needs_approval("touch secret"))
    pane.submit("Go on.")
    asked = "Run it?" if isinstance(program, Pi) else "touch secret"
    eventually("the dialog is a need", lambda: asked in world.run("st", "needs"))
    [need] = json.loads(world.run("st", "needs", "--json"))
    board = (world.mount / "@pat/BOARD").read_text()
    assert "alice waits" in board and asked not in board, board
    Pane(world, "person", ["env", "-u", "TMUX", *shlex.split(need["command"])], {}).shows(program.dialog)

    eventually("the person is told", lambda: told.exists() and asked in told.read_text())
    assert time.time() >= need["since"] / 1000 + 20
    approve(program, pane)
    eventually("the need has gone", lambda: world.run("st", "needs") == "")
    assert len(told.read_text().splitlines()) == 1


SCENES: dict[Callable[[Program], None], list[type[Program]]] = {needs: EVERY}
