"""The scene about `st team`."""

import json

from model import Call
from programs import Claude, Codex
from resuming import crash, hears, processes_of, settle
from scenes import received, trust_hooks, trust_mount
from world import Pane, World, eventually


def up(world: World, *flags: str) -> dict[str, str]:
    """What `st team up` says of each agent."""
    printed = world.run("st", "team", "up", *flags)
    return dict(line.split("\t", 1) for line in printed.splitlines())


def team(world: World) -> None:
    """Claude Code and Codex share a folder and a plan. Each comes back to its own conversation and its job, after one
    was killed and after the team was down."""
    model, claude, codex = world.model, Claude(world), Codex(world)
    trust_mount(claude)
    agents = {
        "alice": {
            "harness": "claude",
            "queues": ["build"],
            "prompt": "You are the builder.",
            "env": claude.env("alice"),
        },
        "bob": {"harness": "codex", "queues": ["review"], "prompt": "You are the reviewer.", "env": codex.env("bob")},
    }
    world.write("project/team.yaml", json.dumps({"person": "pat", "agents": agents}, indent=2))

    said = up(world)
    assert said["alice"] == "started" and said["bob"] == "waiting\tat a dialog: st team attach bob", said
    trust_hooks(Pane(world, "pat", ["st", "team", "attach", "bob"], {}))
    hears(world, "alice", "You are the builder.")
    hears(world, "bob", "You are the reviewer.")

    def plan(queue: str, *flags: str) -> None:
        world.run("st", "message", "send", queue, *flags, env={"ST_AGENT": "pat"})

    def state(job: str) -> str:
        rows = (line.split("\t") for line in world.run("st", "board").splitlines())
        return next((row[0] for row in rows if row[1:2] == [job]), "")

    def finish(program: Claude | Codex, agent: str, job: str) -> Call:
        return program.write(f"{world.mount}/@{agent}/.st/finish/{job}", f"The {job} is done.\n")

    # Each takes its job, and stops short of finishing it.
    model.scripts["alice"].append(claude.shell("st work"))
    model.scripts["bob"].append(codex.shell("st work"))
    plan("build", "--job", "parser", "-m", "Build the parser.")
    plan("review", "--job", "check", "--after", "parser", "-m", "Check the parser.")
    hears(world, "alice", "Build the parser.")
    assert state("check") == "waiting" and model.scripts["bob"], "bob was woken too soon"

    crash("alice")

    def archive_loss() -> Call:
        (loss,) = (world.root / "alice/inbox").glob("*.md")
        assert "you lost build/" in model.conversation("alice")
        return claude.shell(f"st message archive {loss.name}")

    model.scripts["alice"].extend([archive_loss, claude.shell("st work"), finish(claude, "alice", "parser")])
    neighbours = processes_of("bob")
    said = up(world)
    assert said["alice"].startswith("started\tResuming alice's") and said["bob"] == "running", said
    assert min(processes_of("bob")) == min(neighbours)
    hears(world, "bob", "The parser is done.")
    settle(world, "alice")

    stopped = world.run("st", "team", "down")
    assert sorted(stopped.splitlines()) == ["alice\tstopped", "bob\tstopped"], stopped
    assert not processes_of("alice") + processes_of("bob") and state("check") == "ready"
    assert [(world.root / agent / "status").read_text() for agent in agents] == ["offline\n"] * 2

    # Codex's first turn is its greeting, and the job wakes it after that.
    model.scripts["bob"].extend(["Ready.", codex.shell("st work"), finish(codex, "bob", "check")])
    said = up(world)
    assert all(said[agent].startswith(f"started\tResuming {agent}'s") for agent in agents), said
    eventually("the plan is done", lambda: ("bob", "The check is done.") in received(world))
    world.send("alice", "afterwards")
    hears(world, "alice", "afterwards")
    for agent, own, other in ("alice", "builder", "reviewer"), ("bob", "reviewer", "builder"):
        assert model.conversation(agent).count(f"You are the {own}.") == 1, agent
        assert f"You are the {other}." not in model.heard(agent), agent
    assert model.conversation("alice").count("Build the parser.") >= 2
    assert model.conversation("bob").count("The parser is done.") >= 2

    world.run("st", "team", "down")
    model.requests.clear()
    assert up(world, "--fresh") == {"alice": "started", "bob": "started"}
    for agent, own in ("alice", "builder"), ("bob", "reviewer"):
        hears(world, agent, f"You are the {own}.")
        assert "The parser is done." not in model.conversation(agent), agent
