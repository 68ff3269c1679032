"""The scenes about `st launch --resume` and `--prompt`."""

import contextlib
import json
import os
import shutil
import signal
import time
from collections.abc import Callable
from pathlib import Path

from model import Json
from programs import Claude, Codex, Gemini, Opencode, Pi, Program
from scenes import EVERY, open_terminal, received, run_headless, sandbox
from world import Pane, World, eventually

# Where each keeps its conversations, under HOME.
HISTORY: dict[type[Program], str] = {
    Claude: ".claude/projects",
    Codex: ".codex/sessions",
    Gemini: ".gemini/tmp",
    Opencode: ".local/share/opencode",
    Pi: ".pi/agent/sessions",
}
# The command that compacts, and what the screen shows when it has.
COMPACTION: dict[type[Program], tuple[str, str]] = {
    Claude: ("/compact", "Compacted"),
    Codex: ("/compact", "compacted"),
    Gemini: ("/compress", "history"),
}


def processes_of(agent: str) -> list[int]:
    """The agent's `st launch`, and all that it started. Only the scene's own processes can be seen."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words, variables = ((process / name).read_bytes().split(b"\0") for name in ("cmdline", "environ"))
        except OSError:
            continue
        is_launch = words[1:2] == [b"launch"] and {agent.encode(), f"--as={agent}".encode()} & set(words)
        if is_launch or b"ST_LAUNCH_ID" in b"".join(variables) and f"ST_AGENT={agent}".encode() in variables:
            found.append(int(process.name))
    return found


def crash(agent: str) -> None:
    for pid in processes_of(agent):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    eventually(f"{agent} has died", lambda: not processes_of(agent))


def close(pane: Pane) -> None:
    """Closes its terminal."""
    pane.tmux("kill-session", "-t", f"={pane.name}")
    pane.world.panes.remove(pane)
    eventually(f"{pane.name} has ended", lambda: not processes_of(pane.name))


def settle(world: World, agent: str) -> None:
    def is_idle() -> bool:
        members: list[Json] = json.loads(world.run("st", "agents", "--json", "--enrich"))
        return any(row["identity"] == agent and (row.get("activity") or {}).get("state") == "idle" for row in members)

    eventually(f"{agent} is idle", is_idle)
    # A harness writes its transcript a moment later.
    time.sleep(2)


def hears(world: World, agent: str, text: str) -> None:
    eventually(f"{agent} hears {text!r}", lambda: text in world.model.conversation(agent))
    settle(world, agent)


def resumed(program: Program) -> None:
    """After a crash it is back in its own conversation, though a neighbour's is newer. It hears of the mail that it
    missed and of its new role, can write its desk, and is woken. A first prompt is given once, and is no command."""
    world, model = program.world, program.world.model
    flags = ("--resume", "--prompt", "/clear is alice's word")
    pane = open_terminal(program, "alice", *program.allow_echo(), flags=flags)
    hears(world, "alice", "/clear is alice's word")
    neighbour = open_terminal(program, "bob", flags=("--resume", "--prompt", "!touch ran # is bob's word"))
    hears(world, "bob", "!touch ran # is bob's word")
    assert not (world.project / "ran").exists()
    close(neighbour)
    crash("alice")
    close(pane)

    missed = world.send("alice", "missed")
    open_terminal(program, "alice", *program.allow_echo(), flags=(*flags, "--persona", "worker"))
    hears(world, "alice", missed)
    assert model.heard("alice").count("You do one task") == 1, "its role is not given once"
    model.scripts["alice"].append(program.shell(f"echo back > {world.mount}/@alice/pat/inbox/note.md"))
    model.scripts["alice"].append(program.tool("st_msg_archive", {"filename": missed}))
    world.send("alice", "afterwards")
    eventually("it has archived", lambda: world.mail("alice", "archive"))
    assert received(world) == [("alice", "back")], received(world)
    assert model.conversation("alice").count("is alice's word") == 1 and "bob's word" not in model.heard("alice")
    assert "Your desk is the folder" in model.heard("alice")


def resumed_anew(program: Program) -> None:
    """What `/clear` left behind is not resumed, and what followed it is. Without its files, a new one starts."""
    world, model = program.world, program.world.model
    model.scripts["alice"].append("The old answer.")
    pane = open_terminal(program, "alice", flags=("--prompt", "--help is the old word"))
    hears(world, "alice", "--help is the old word")
    pane.submit("/clear" if isinstance(program, Claude | Codex | Gemini) else "/new")
    eventually("the screen is cleared", lambda: "The old answer." not in pane.screen())
    time.sleep(3)
    pane.submit("The new word.")
    hears(world, "alice", "The new word.")
    close(pane)

    run_headless(program, [], flags=("--resume",))
    assert "The new word." in model.conversation("alice") and "the old word" not in model.heard("alice")

    shutil.rmtree(world.home / HISTORY[type(program)])
    pane = open_terminal(program, "alice", flags=("--resume", "--prompt", "@update"))
    hears(world, "alice", "@update")
    assert "The new word." not in model.heard("alice")


def resumed_confined(program: Program) -> None:
    """After a compaction it is still resumed, and its sandbox is as it would be in a new conversation."""
    world, model = program.world, program.world.model
    pane = open_terminal(program, "alice", flags=("--prompt", "The old word."))
    hears(world, "alice", "The old word.")
    command, done = COMPACTION[type(program)]
    model.scripts["alice"].extend(["A summary."] * isinstance(program, Claude))
    pane.submit(command)
    pane.shows(done)
    time.sleep(2)
    pane.submit("The new word.")
    hears(world, "alice", "The new word.")
    close(pane)
    sandbox(program, ("--resume",))
    assert "The new word." in model.conversation("alice")


SCENES: dict[Callable[[Program], None], list[type[Program]]] = {
    resumed: EVERY,
    resumed_anew: EVERY,
    resumed_confined: [Claude, Codex, Gemini],
}
