"""The scenes about an agent that must not go deaf, the brake, and waking for jobs."""

import time
from collections.abc import Callable

from activity import becomes, hold_next_answer
from model import Call, Refusal, Step
from programs import Codex, Gemini, Opencode, Pi, Program
from scenes import EVERY, QUIET_S, open_terminal
from world import Pane, World, eventually


def is_woken(world: World, subject: str, agent: str = "alice") -> None:
    # A typed line for several messages has only the end of the newest one's id.
    end = world.send(agent, subject).removesuffix(".md")[-6:]
    eventually(f"{subject} wakes {agent}", lambda: end in world.model.conversation(agent))


def escaped(program: Program) -> None:
    """Mail waits for the end of a long turn that mail began, and wakes the agent once Esc has ended that."""
    world, model = program.world, program.world.model
    pane = open_terminal(program, "alice")
    hold_next_answer(world)
    is_woken(world, "first-letter")
    before = len(model.requests["alice"])
    world.send("alice", "second-letter")
    time.sleep(30)
    becomes(world, "working")
    assert len(model.requests["alice"]) == before
    for _ in range(1 + isinstance(program, Opencode)):
        pane.press("Escape")
        time.sleep(1)
    eventually("it is woken", lambda: "second-letter" in model.conversation("alice"))
    is_woken(world, "third-letter")


def denied(program: Program) -> None:
    """Mail wakes it after a permission was refused in a turn that mail began."""
    world = program.world
    program.ask_first()
    pane = open_terminal(program, "alice")
    world.model.scripts["alice"].append(program.needs_approval("touch refused"))
    is_woken(world, "first-letter")
    pane.shows(program.dialog)
    time.sleep(3)
    pane.press("Escape")
    time.sleep(3)
    is_woken(world, "second-letter")
    assert not (world.project / "refused").exists()


def repeated(program: Program) -> None:
    """Mail whose turn an API error ended is announced again, and no more once a turn has ended well."""
    world, model = program.world, program.world.model
    pane = open_terminal(program, "alice")
    model.scripts["alice"].extend([Refusal(400)] * 99)
    is_woken(world, "first-letter")
    becomes(world, "error")
    model.scripts["alice"].clear()
    model.scripts["alice"].append("Read at last.")
    pane.shows("Read at last.")
    assert "first-letter" in model.conversation("alice")
    becomes(world, "idle")
    before = len(model.requests["alice"])
    time.sleep(35)
    assert len(model.requests["alice"]) == before
    assert (world.root / "alice/status").read_text() == "available\n"


def compacted(program: Program) -> None:
    """Mail wakes it after a compaction."""
    world = program.world
    pane = open_terminal(program, "alice")
    is_woken(world, "first-letter")
    becomes(world, "idle")
    time.sleep(3)
    pane.submit("/compress" if isinstance(program, Gemini) else "/compact")
    time.sleep(8)
    is_woken(world, "second-letter")


def resumed(program: Program) -> None:
    """Mail wakes a session that was resumed and never prompted."""
    world, model = program.world, program.world.model
    pane = open_terminal(program, "alice")
    model.scripts["alice"].append("The old answer.")
    pane.submit("The old prompt.")
    pane.shows("The old answer.")
    time.sleep(3)
    pane.submit("/quit" if isinstance(program, Codex | Gemini | Pi) else "/exit")
    eventually("it has ended", lambda: (world.root / "alice/status").read_text() == "offline\n")
    flags = {"codex": ["resume", "--last"], "gemini": ["--resume", "latest"]}.get(program.name, ["--continue"])
    again = Pane(world, "again", ["st", "launch", program.name, "--as", "alice", "--", *flags], program.env("alice"))
    again.shows("The old answer.")
    time.sleep(3)
    is_woken(world, "afterwards")
    assert "The old prompt." in model.conversation("alice")


def open_pair(program: Program) -> None:
    for agent in "alice", "bob":
        program.world.write(f".local/state/smalltalk/{agent}/queues", "build\n")
        open_terminal(program, agent)


def braked(program: Program) -> None:
    """Two agents that answer every notice are woken eight times, and a person's mail still wakes one at once."""
    world, model = program.world, program.world.model
    open_pair(program)
    for agent, other in ("alice", "bob"), ("bob", "alice"):
        thanks: list[Step] = [program.tool("st_msg_send", {"to": other, "body": "Thanks."}), "Thanked."]
        model.scripts[agent].extend(thanks * 30)

    def sent() -> int:
        return sum(len(list((world.root / agent / "inbox").glob("*.md"))) for agent in ("alice", "bob"))

    start = time.monotonic()
    world.send("alice", "begin")
    # That of the person, one for the turn that it starts, and one for each of the eight.
    eventually("eight wakes have been answered", lambda: sent() >= 10)
    time.sleep(QUIET_S)
    assert sent() <= 10 + (time.monotonic() - start) // 69, sent()
    is_woken(world, "from-a-person", "bob")


def offered(program: Program) -> None:
    """A job wakes one of two, and the other a minute later. That one claims it, stops, and is reminded once."""
    world, model = program.world, program.world.model
    for folder in "inbox", "archive":
        (world.root / "build" / folder).mkdir(parents=True)
    open_pair(program)

    def told(words: str) -> list[str]:
        return [agent for agent in ("alice", "bob") if words in model.conversation(agent)]

    world.send("build", "the job")
    eventually("one is woken", lambda: told("a job is ready"))
    time.sleep(QUIET_S)
    (first,) = told("a job is ready")
    second = "bob" if first == "alice" else "alice"

    def claim() -> Call | str:
        world.run("st", "message", "claim", "build", env={"ST_AGENT": second})
        return "Claimed."

    model.scripts[second].append(claim)
    eventually("the other is reminded", lambda: told("still hold a job") == [second])
    before = sum(map(len, model.requests.values()))
    time.sleep(QUIET_S)
    assert before == sum(map(len, model.requests.values()))


SCENES: dict[Callable[[Program], None], list[type[Program]]] = {
    escaped: EVERY,
    denied: EVERY,
    repeated: EVERY,
    compacted: EVERY,
    resumed: EVERY,
    braked: EVERY,
    offered: EVERY,
}
