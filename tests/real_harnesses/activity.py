"""The scenes about what an agent is shown to be doing."""

import json
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

from model import Call, Json, Refusal
from notices import delegate
from programs import Claude, Codex, Gemini, Opencode, Pi, Program
from scenes import EVERY, open_terminal
from world import Pane, World, eventually


def activity(world: World) -> Json:
    members = json.loads(world.run("st", "agents", "--json", "--enrich"))
    found: Json = next(member.get("activity", {}) for member in members if member["identity"] == "alice")
    return found


def becomes(world: World, state: str | None, detail: str = "") -> None:
    def is_so() -> bool:
        now = activity(world)
        return now.get("state") == state and detail in now.get("detail", "")

    try:
        eventually(f"alice is {state} {detail}", is_so)
    except AssertionError as error:
        raise AssertionError(activity(world)) from error


def hold_next_answer(world: World) -> threading.Event:
    """The model answers once the event is set."""
    release = threading.Event()
    world.model.scripts["alice"].append(lambda: "Released." if release.wait() else "")
    return release


def approve(program: Program, pane: Pane) -> None:
    pane.shows(program.dialog)
    time.sleep(1)
    pane.press("Enter")


def states(program: Program) -> None:
    """It is idle, waits at a dialog that its hooks leave alone, works on, is idle again, and is not gone once quit."""
    world = program.world
    program.ask_first()
    pane = open_terminal(program, "alice")
    becomes(world, "idle")
    world.model.scripts["alice"].append(program.needs_approval("touch secret"))
    release = hold_next_answer(world)
    pane.submit("Go on.")
    becomes(world, "waiting", "Run it?" if isinstance(program, Pi) else "touch secret")
    for view in "BOARD", "overview":
        shown = (world.mount / "@pat" / view).read_text()
        assert "waiting" in shown and "secret" not in shown, shown
    assert not (world.project / "secret").exists()
    approve(program, pane)
    becomes(world, "working")
    release.set()
    becomes(world, "idle")
    assert (world.project / "secret").exists()
    pane.submit("/quit" if isinstance(program, Codex | Gemini | Pi) else "/exit")
    eventually("it has ended", lambda: (world.root / "alice/status").read_text() == "offline\n")
    assert activity(world) == {}


def asks(program: Program) -> None:
    """A question waits for its answer."""
    world = program.world
    pane = open_terminal(program, "alice")
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question: Json = {"question": "Which colour?", "header": "Colour", "options": options}
    tools: dict[str, tuple[str, Json]] = {
        "claude": ("AskUserQuestion", {"multiSelect": False}),
        "codex": ("request_user_input", {"id": "colour"}),
        "gemini": ("ask_user", {"type": "choice"}),
        "opencode": ("question", {}),
    }
    name, extra = tools[program.name]
    if isinstance(program, Codex):
        pane.press("BTab")
        pane.shows("Plan mode")
    world.model.scripts["alice"].append(Call(name, {"questions": [question | extra]}))
    pane.submit("Go on.")
    becomes(world, "waiting", "question" if isinstance(program, Gemini) else "question: Which colour?")
    pane.shows("Blue")
    time.sleep(1)
    pane.press("Enter")
    becomes(world, "idle")


def fails(program: Program) -> None:
    """An API error shows until the next turn. Then the harness is killed, and is gone."""
    world = program.world
    pane = open_terminal(program, "alice")
    # Codex tells of no error.
    if not isinstance(program, Codex):
        # Claude Code tries other models first.
        world.model.scripts["alice"].extend([Refusal(400)] * 99)
        pane.submit("Go on.")
        becomes(world, "error", "no response" if isinstance(program, Gemini) else "400")
        time.sleep(3)
        assert activity(world)["state"] == "error"
        world.model.scripts["alice"].clear()
        pane.submit("Try again.")
        becomes(world, "idle")
    shell = pane.tmux("display", "-p", "-t", "=alice:", "#{pane_pid}").strip()
    os.kill(int(children(children(shell)[0])[-1]), signal.SIGKILL)
    becomes(world, "gone", "SIGKILL")


def children(pid: str) -> list[str]:
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def escapes(program: Program) -> None:
    """Esc makes it idle, in a turn and at a dialog."""
    world = program.world
    program.ask_first()
    pane = open_terminal(program, "alice")
    hold_next_answer(world)
    pane.submit("Go on.")
    becomes(world, "working")
    eventually("the model is asked", lambda: not world.model.scripts["alice"])
    for _ in range(1 + isinstance(program, Opencode)):
        time.sleep(1)
        pane.press("Escape")
    becomes(world, "idle")
    world.model.scripts["alice"].append(program.needs_approval("touch refused"))
    pane.submit("Once more.")
    pane.shows(program.dialog)
    becomes(world, "waiting")
    time.sleep(1)
    pane.press("Escape")
    becomes(world, "idle")


def deputy(program: Program) -> None:
    """A subagent's dialog is the agent's, until it is answered."""
    world = program.world
    program.ask_first()
    pane = open_terminal(program, "alice")
    steps = [program.needs_approval("touch deputy")]

    def step() -> Call | str:
        if "The outer prompt." in world.model.conversation("alice"):
            return "The outer answer."
        if not steps:
            threading.Event().wait()
        return steps.pop()

    world.model.scripts["alice"].extend([delegate(program), *[step] * 9])
    pane.submit("The outer prompt.")
    becomes(world, "waiting", "touch deputy")
    approve(program, pane)
    # Claude Code's subagent runs in the background.
    becomes(world, "idle" if isinstance(program, Claude) else "working")


SCENES: dict[Callable[[Program], None], list[type[Program]]] = {
    states: EVERY,
    # Pi's questions are dialogs like any other.
    asks: [Claude, Codex, Gemini, Opencode],
    fails: EVERY,
    # Claude Code and Gemini CLI tell nothing of Esc.
    escapes: [Codex, Opencode, Pi],
    deputy: [Claude, Gemini, Opencode],
}
