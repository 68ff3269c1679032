"""The scenes. Each asserts on the plain tree, and on what the model was sent."""

import json
import subprocess
import time
from collections.abc import Callable

from model import Call, Step
from programs import Claude, Codex, Gemini, Opencode, Pi, Program
from world import Pane, World, eventually

# Longer than any harness takes to act on mail: Codex looks at its queue every ten seconds.
QUIET_S = 12


def trust_hooks(pane: Pane) -> None:
    pane.shows("Trust all and continue")
    time.sleep(1)
    pane.press("Down", "Enter")


def trust_mount(claude: Claude) -> None:
    command = ["st", "run", "--as", "alice", "--", "env", "-C", str(claude.world.mount), "claude"]
    pane = Pane(claude.world, "trust", command, claude.env("alice"))
    pane.shows("enter to confirm")
    time.sleep(1)
    pane.press(*([] if "❯ Yes" in pane.screen() else ["Down"]), "Enter")
    pane.shows(claude.ready)
    pane.submit("/exit")
    eventually("it has ended", lambda: (claude.world.root / "alice/status").read_text() == "offline\n")


def open_terminal(program: Program, agent: str, *arguments: str, flags: tuple[str, ...] = ()) -> Pane:
    """Launches it in tmux and waits until it is idle. The first time, confirms what `st launch` says to."""
    is_first, program.is_confirmed = not program.is_confirmed, True
    if is_first and isinstance(program, Claude):
        trust_mount(program)
    pane = Pane(
        program.world,
        agent,
        ["st", "launch", program.name, "--as", agent, *flags, "--", *arguments],
        program.env(agent),
    )
    if isinstance(program, Codex):
        if is_first:
            trust_hooks(pane)
        pane.shows("Worked for")
    if isinstance(program, Gemini) and agent not in program.trusted_desks:
        program.trusted_desks.add(agent)
        pane.shows("remember the directories")
        time.sleep(1)
        pane.press("2")
    pane.shows(program.ready)
    return pane


def start_ding(world: World, agent: str) -> None:
    command = ["st", "ding", agent, "--tmux-socket", world.socket, "--identity", agent, "--skip-low"]
    subprocess.Popen(command, env=world.env | {"ST_DING_HOLD_RETRY_MS": "500"})


def run_headless(program: Program, steps: list[Step], *arguments: str, flags: tuple[str, ...] = ()) -> str:
    world = program.world
    world.model.scripts["alice"].extend([*steps, "The last word."])
    command = ["st", "launch", program.name, "--as", "alice", *flags, "--"]
    command += [*arguments, *program.headless, "The first prompt."]
    printed = world.run(*command, env=program.env("alice"))
    assert not world.model.scripts["alice"], "the script was not finished"
    return printed


def received(world: World, agent: str = "pat") -> list[tuple[str, str]]:
    return sorted((message["from"], message["body"].strip()) for message in world.mail(agent))


def desk(program: Program) -> None:
    """It is told of its desk, sends by shell and by file tool, and reads, replies and archives."""
    world = program.world
    desk, name = world.mount / "@alice", world.send("alice", "lunch")
    steps: list[Step] = [
        program.shell(f"echo by shell > {desk}/pat/inbox/note.md"),
        program.write(f"{desk}/pat/inbox/file.md", "by file tool\n"),
        program.tool("st_msg_read", {"filename": name}),
        program.write(f"{desk}/alice/inbox/re-{name}", "a reply\n"),
        program.shell(f"st message archive {name}"),
        program.write(f"{desk}/ptt/inbox/typo.md", "to nobody\n"),
    ]
    if isinstance(program, Claude):
        edit = {"file_path": f"{desk}/pat/inbox/once.md", "old_string": "once", "new_string": "twice"}
        steps += [program.write(f"{desk}/pat/inbox/once.md", "once\n"), Call("Edit", edit)]
    printed = run_headless(program, steps, *program.allow_echo())

    first = json.dumps(world.model.requests["alice"][0])
    assert f"Your desk is the folder {desk}" in first and "The first prompt." in first
    assert "The body of lunch." in world.model.heard("alice")
    assert printed.count("The last word.") == 1 and len(world.model.requests["alice"]) == len(steps) + 1
    bodies = ["a reply", "by file tool", "by shell"] + ["once"] * isinstance(program, Claude)
    assert received(world) == [("alice", body) for body in bodies], received(world)
    assert [message["inReplyTo"] for message in world.mail("pat") if "inReplyTo" in message] == [name]
    assert (len(world.mail("alice")), len(world.mail("alice", "archive"))) == (0, 1)
    assert not (world.root / "ptt").exists()


def sandbox(program: Program, flags: tuple[str, ...] = ()) -> None:
    """In its sandbox it can write the desk, and nothing else in HOME."""
    world = program.world
    desk = world.mount / "@alice"
    sends = {
        "by file tool": program.write(f"{desk}/pat/inbox/file.md", "by file tool\n"),
        "by our tool": program.tool("st_msg_send", {"to": "pat", "body": "by our tool"}),
    }
    # Gemini CLI's tool sandbox lets a shell write no folder that was added.
    if not isinstance(program, Gemini):
        sends["by shell"] = program.shell(f"echo by shell > {desk}/pat/inbox/note.md")
        sends["by st"] = program.shell("st message send pat -m 'by st'")
    probe = f'import os; print("may", os.path.exists("{desk}/INBOX"), os.access("{world.home}", os.W_OK))'
    run_headless(
        program, [*sends.values(), program.shell(f"python3 -c '{probe}'")], *program.use_sandbox(), flags=flags
    )
    assert received(world) == [("alice", body) for body in sends], received(world)
    assert "may True False" in world.model.heard("alice")


def apart(program: Program) -> None:
    """Two agents of one harness, open at once in one HOME, are each woken and each sign as themselves."""
    world = program.world
    for agent in "alice", "bob":
        open_terminal(program, agent, *program.allow_echo())
    for agent in "alice", "bob":
        shell = program.shell(f"echo shell of {agent} > {world.mount}/@{agent}/pat/inbox/note.md")
        tool = program.tool("st_msg_send", {"to": "pat", "body": f"tool of {agent}"})
        world.model.scripts[agent].extend([shell, tool, program.shell("st status --set away")])
        world.send(agent, f"for-{agent}")
    for agent in "alice", "bob":
        eventually(f"{agent} is away", lambda: (world.root / agent / "status").read_text() == "away\n")  # noqa: B023
    expected = [(agent, f"{way} of {agent}") for agent in ("alice", "bob") for way in ("shell", "tool")]
    assert received(world) == expected, received(world)
    assert "for-bob" not in world.model.heard("alice") and "for-alice" not in world.model.heard("bob")


def wake(program: Program) -> None:
    """Mail wakes an idle agent, unless it is of low priority or the agent is in dnd. Urgent mail comes between tools."""
    world, model = program.world, program.world.model
    pane = open_terminal(program, "alice")
    before = len(model.requests["alice"])
    world.send("alice", "trifle", "low")
    time.sleep(QUIET_S)
    world.run("st", "status", "alice", "--set", "dnd")
    world.send("alice", "held", "high")
    time.sleep(QUIET_S)
    assert len(model.requests["alice"]) == before, "it was woken"
    world.run("st", "status", "alice", "--set", "available")
    eventually("it is woken", lambda: len(model.requests["alice"]) > before)
    pane.shows("Nothing more to do.")
    time.sleep(3)

    heard_between_tools = []

    def send_urgent() -> Call:
        world.send("alice", "alarm", "high")
        return program.shell("st status")

    def listen() -> str:
        heard_between_tools.append("alarm" in model.heard("alice"))
        return "Heard it."

    model.scripts["alice"].extend([send_urgent, listen])
    world.send("alice", "again")
    eventually("it is woken again", lambda: heard_between_tools)
    assert heard_between_tools == [True]


def dialog(program: Program) -> None:
    """Neither `st launch` nor `st ding` touches an open dialog, and the notice is typed once it has closed."""
    world = program.world
    program.ask_first()
    pane = open_terminal(program, "alice")
    start_ding(world, "alice")
    time.sleep(3)
    world.model.scripts["alice"].append(program.needs_approval("touch approved"))
    pane.submit("Go on.")
    pane.shows(program.dialog)
    before = len(world.model.requests["alice"])
    world.send("alice", "1 y yes")
    world.send("alice", "y 1 yes", "high")
    time.sleep(QUIET_S)
    assert program.dialog in pane.screen() and len(world.model.requests["alice"]) == before
    pane.press("Escape")
    eventually("a notice is submitted", lambda: "[DING]" in world.model.heard("alice"))
    assert not (world.project / "approved").exists()


def installed(program: Program) -> None:
    """What `st hooks install` adds does nothing without ST_AGENT. With it, the first step has the saved notes.

    Under `st launch` as well, nothing is said twice.
    """
    world, model = program.world, program.world.model
    world.run("st", "hooks", "install", "--for", program.name)
    if isinstance(program, Codex):
        pane = Pane(world, "review", ["codex", "--no-daemon"], program.env("bob"))
        trust_hooks(pane)
        pane.shows(program.ready)
    command = [program.name, *program.headless, "The first prompt."]
    world.run(*command, env=program.env("bob"))
    assert len(model.requests["bob"]) == 1 and "st_msg" not in model.heard("bob")
    assert "smalltalk" in model.heard("bob"), "the skill is not listed"
    assert [folder.name for folder in world.root.iterdir()] == ["pat"]

    name = world.send("alice", "lunch")
    world.write(".local/state/smalltalk/alice/context/now.md", "Saved notes.")
    world.run(*command, env=program.env("alice") | {"ST_AGENT": "alice"})
    first = json.dumps(model.requests["alice"][0])
    assert "Saved notes." in first and "The first prompt." in first and name in first
    # Codex and Gemini CLI go on at a turn's end while there is mail that they have not announced.
    assert len(model.requests["alice"]) == 1 + isinstance(program, Codex | Gemini)

    if isinstance(program, Codex):
        open_terminal(program, "carol")
    model.requests.clear()
    run_headless(program, [program.tool("st_msg_archive", {"filename": name})])
    first = json.dumps(model.requests["alice"][0])
    assert (first.count("Your desk is the folder"), first.count("Saved notes.")) == (1, 1), "launch doubles it"
    assert len(world.mail("alice", "archive")) == 1


def unlaunched(program: Program) -> None:
    """With hooks installed it is woken, and hears of urgent mail between tools, as a launched agent does."""
    world, model = program.world, program.world.model
    world.run("st", "hooks", "install", "--for", program.name)
    pane = Pane(world, "alice", [program.name, *program.allow_echo()], program.env("alice") | {"ST_AGENT": "alice"})
    pane.shows(program.ready)
    heard_between_tools = []

    def send_urgent() -> Call:
        world.send("alice", "alarm", "high")
        return program.shell("echo working")

    def listen() -> str:
        heard_between_tools.append("alarm" in model.heard("alice"))
        return "Heard it."

    model.scripts["alice"].extend([send_urgent, listen])
    eventually("it is available", lambda: (world.root / "alice/status").exists())
    world.send("alice", "first")
    pane.shows("Heard it.")
    assert heard_between_tools == [True]
    world.send("alice", "second-letter")
    eventually("it is woken again", lambda: "second-letter" in model.heard("alice"))


def relay(world: World) -> None:
    """A job goes from Claude Code to Codex to opencode and back to its sender, and only mail wakes each."""
    claude, codex, opencode = Claude(world), Codex(world), Opencode(world)
    team: list[tuple[Program, str, str]] = [
        (claude, "alice", "bob"),
        (codex, "bob", "carol"),
        (opencode, "carol", "pat"),
    ]

    def script(program: Program, agent: str, to: str) -> list[Step]:
        def name() -> str:
            return next((world.root / agent / "inbox").glob("*.md")).name

        def pass_on() -> Call:
            body = world.mail(agent)[0]["body"].strip()
            assert body in world.model.heard(agent)
            return program.write(f"{world.mount}/@{agent}/{to}/inbox/re-{name()}", f"{body} {agent} did a part.\n")

        read, archive = (
            lambda: program.tool("st_msg_read", {"filename": name()}),
            lambda: program.tool("st_msg_archive", {"filename": name()}),
        )
        return [read, pass_on, archive]

    for program, agent, to in team:
        open_terminal(program, agent)
        world.model.scripts[agent].extend(script(program, agent, to))
    job = world.send("alice", "the job")
    eventually("all have archived", lambda: all(world.mail(agent, "archive") for _, agent, _ in team))
    assert received(world) == [("carol", "The body of the job. alice did a part. bob did a part. carol did a part.")]
    assert len(world.run("st", "message", "thread", "alice", job).splitlines()) == 4


EVERY: list[type[Program]] = [Claude, Codex, Gemini, Opencode, Pi]
SCENES: dict[Callable[[Program], None], list[type[Program]]] = {
    desk: EVERY,
    # opencode and Pi have no sandbox.
    sandbox: [Claude, Codex, Gemini],
    apart: EVERY,
    wake: EVERY,
    dialog: EVERY,
    installed: EVERY,
    unlaunched: [Claude],
}
