"""Scenes in which the user or the project has settings. Ours add to them, and never replace or loosen them."""

import json
from collections.abc import Callable

from model import Call, Step
from programs import Claude, Codex, Gemini, Opencode, Pi, Program
from scenes import EVERY, open_terminal, received, run_headless, trust_hooks
from world import Pane, World

BRIEFING = "Your desk is the folder"


def hears(program: Program, steps: list[Step], *arguments: str) -> str:
    run_headless(program, steps, *arguments)
    return program.world.model.heard("alice")


def sends(program: Program, *arguments: str) -> list[str]:
    """The ways by which it can send unasked."""
    world = program.world
    steps: list[Step] = [
        program.write(f"{world.mount}/@alice/pat/inbox/note.md", "file\n"),
        program.tool("st_msg_send", {"to": "pat", "body": "tool"}),
    ]
    run_headless(program, steps, *arguments)
    ways = [body for _, body in received(world)]
    for message in (world.root / "pat/inbox").iterdir():
        world.run("st", "message", "archive", message.name, env={"ST_AGENT": "pat"})
    return ways


def change_json(world: World, path: str, **more: object) -> None:
    world.write(path, json.loads((world.home / path).read_text()) | more)


def read_only(codex: Program) -> None:
    """A sandbox is kept whoever chose it, our tools still send, and the terminal interface still starts."""
    world = codex.world
    world.write(".codex/careful.config.toml", 'default_permissions = ":read-only"')
    assert sends(codex, "-p", "careful") == ["tool"]
    assert sends(codex, "-c", "sandbox_mode = 'read-only'") == ["tool"]
    world.write("project/below/.codex/config.toml", 'sandbox_mode = "read-only"')
    assert sends(codex, "-C", "below") == ["tool"]
    assert sends(codex) == ["file", "tool"]

    world.write("project/.codex/config.toml", 'sandbox_mode = "read-only"')
    assert sends(codex) == ["tool"]
    assert sends(codex, "-s", "workspace-write") == ["file", "tool"]
    open_terminal(codex, "bob")
    assert "`sandbox_mode` is `read-only`" in world.model.heard("bob")


def untrusted(codex: Program) -> None:
    """A project's settings count only once it is trusted, even if that happens as Codex starts."""
    world = codex.world
    own = (world.home / ".codex/config.toml").read_text()
    world.write("project/.codex/config.toml", 'sandbox_mode = "read-only"\ndeveloper_instructions = "Of the project."')
    world.write(".codex/config.toml", own.replace('"trusted"', '"untrusted"'))
    heard = hears(codex, [])
    assert BRIEFING in heard and "Of the project." not in heard

    world.write(".codex/config.toml", own.split("[projects")[0])
    pane = Pane(world, "bob", ["st", "launch", "codex", "--as", "bob"], codex.env("bob"))
    pane.shows("enter continue")
    pane.press("Enter")
    trust_hooks(pane)
    pane.shows("Worked for")
    assert all(text in world.model.heard("bob") for text in ("`sandbox_mode` is `read-only`", "Of the project."))


def layers(codex: Program) -> None:
    """Instructions, hooks and the rules for our server are kept, from a file, a profile or the command line."""
    world = codex.world
    world.write(".codex/mine.config.toml", 'developer_instructions = "Of the profile."')
    assert "Of the profile.\\n\\nYou are `alice`" in hears(codex, [], "-p", "mine")

    def hook(text: str) -> str:
        return f'hooks.SessionStart=[{{hooks=[{{type="command",command="echo {text}"}}]}}]'

    asks = 'mcp_servers.smalltalk = { command = "st", args = ["mcp"], default_tools_approval_mode = "prompt" }'
    world.write(
        "project/.codex/config.toml", f'developer_instructions = "Of the project."\n{hook("file-hook")}\n{asks}'
    )
    assert sends(codex, "-p", "mine") == ["file"]
    assert "Of the project.\\n\\nYou are `alice`" in world.model.heard("alice")

    world.send("alice", "lunch")
    own = ["-c", "developer_instructions=Of the flag.", "-c", hook("flag-hook"), "--dangerously-bypass-hook-trust"]
    world.run("st", "launch", "codex", "--as", "alice", "--", "exec", *own, "Go.", env=codex.env("alice"))
    for text in "Of the flag.\\n\\nYou are `alice`", "file-hook", "flag-hook", "lunch":
        assert text in world.model.heard("alice"), text


def policies(gemini: Program) -> None:
    """Its own policies hold wherever they are named, and win a tie with ours."""
    world = gemini.world
    for tool, name in ("write_file", "files"), ("mcp_st_st_msg_send", "tools"):
        world.write(f"no-{name}.toml", f'[[rule]]\ntoolName = "{tool}"\ndecision = "deny"\npriority = 0\n')
    assert sends(gemini, f"--policy={world.home}/no-files.toml") == ["tool"]

    world.write("project/.gemini/settings.json", '{\n  // Ours.\n  "policyPaths": ["$HOME/no-files.toml"]\n}')
    assert sends(gemini) == ["tool"]
    world.write("project/.gemini/settings.json", {})
    change_json(world, ".gemini/settings.json", policyPaths=["~/no-tools.toml"])
    assert sends(gemini) == ["file"]


def rules(program: Program) -> None:
    """A rule that denies or asks wins over what we allow."""
    world = program.world
    if isinstance(program, Claude):
        rules = {"defaultMode": "default", "deny": ["mcp__st__st_msg_send"], "ask": ["Edit(~/**)"]}
        world.write("project/.claude/settings.json", {"permissions": rules})
        assert sends(program, "--append-system-prompt", "Of the flag.") == []
        assert "Of the flag.\\n\\nYou are `alice`" in world.model.heard("alice")
    else:
        world.write("project/opencode.json", {"permission": {"external_directory": "deny", "st_*": "deny"}})
        assert sends(program) == []


def launched(program: Program) -> None:
    """The shell and the MCP server both know that they run under `st launch`."""
    world = program.world
    if isinstance(program, Codex):
        world.write("project/.codex/config.toml", 'shell_environment_policy.inherit = "core"')
    if isinstance(program, Gemini):
        security = json.loads((world.home / ".gemini/settings.json").read_text())["security"]
        redaction = {"environmentVariableRedaction": {"enabled": True}}
        change_json(world, ".gemini/settings.json", security=security | redaction)
    seen = []

    def look_at_server() -> Call:
        seen.append(world.run("sh", "-c", "cat /proc/$(pgrep -nf 'st mcp --all-tool[s]')/environ"))
        return program.shell("echo under-$ST_LAUNCH")

    # Pi's tools are commands that inherit its environment.
    steps: list[Step] = [program.shell("echo under-$ST_LAUNCH")]
    if not isinstance(program, Pi):
        steps = [program.tool("st_msg_ls", {}), look_at_server]
    allow = ["--allowedTools=Bash"] if isinstance(program, Claude) else program.allow_echo()
    assert f"under-{program.name}" in hears(program, steps, *allow)
    assert all(f"ST_LAUNCH={program.name}\0" in variables for variables in seen)


def committed(program: Program) -> None:
    """What is installed in a project names no path of this machine, and works."""
    world, model = program.world, program.world.model
    if isinstance(program, Gemini):
        world.write("project/.gemini/settings.json", "{\n  // Ours.\n}\n")
    world.run("st", "hooks", "install", "--for", program.name, ".")
    if isinstance(program, Claude):
        world.run("st", "init")
    for path in world.project.rglob("*"):
        assert not path.is_symlink() and not (path.is_file() and bytes(world.home.parent) in path.read_bytes()), path

    name = world.send("alice", "lunch")
    trust = {Codex: ["--dangerously-bypass-hook-trust"], Pi: ["--approve"]}.get(type(program), [])
    world.run(program.name, *trust, *program.headless, "Go.", env=program.env("alice") | {"ST_AGENT": "alice"})
    assert name in json.dumps(model.requests["alice"][0])
    # Codex lists a server's tools only when they are searched for.
    assert "st_msg_send" in model.heard("alice") or isinstance(program, Codex)
    if isinstance(program, Pi | Opencode):
        assert hears(program, [], *trust).count(BRIEFING) == 1, "launch doubles it"


SCENES: dict[Callable[[Program], None], list[type[Program]]] = {
    read_only: [Codex],
    untrusted: [Codex],
    layers: [Codex],
    policies: [Gemini],
    rules: [Claude, Opencode],
    launched: EVERY,
    committed: EVERY,
}
