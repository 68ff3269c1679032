"""The scenes about a file that another agent has locked."""

from collections.abc import Callable

from model import Call, Step
from notices import delegate
from programs import Claude, Codex, Gemini, Opencode, Pi, Program
from scenes import EVERY, open_terminal, run_headless, trust_hooks
from world import Pane, eventually

DENIAL = "bob holds the lock"


def lock_a_file(program: Program) -> Callable[[], bool]:
    """Returns the test of whether the file is as it was."""
    world = program.world
    world.write("project/src/taken.txt", "old\n")
    world.run("st", "lock", "add", "src/taken.txt", "docs/", env={"ST_AGENT": "bob"})
    return lambda: (world.project / "src/taken.txt").read_text() == "old\n" and not (world.project / "docs").exists()


def edits(program: Program) -> list[Call]:
    """The ways to change the locked file, beside writing it whole."""
    path = str(program.world.project / "src/taken.txt")
    if isinstance(program, Claude):
        return [Call("Edit", {"file_path": "~/project/src/taken.txt", "old_string": "old", "new_string": "new"})]
    if isinstance(program, Codex):
        hunks = ["Update File: src/taken.txt\n*** Move to: moved.txt\n@@\n-old\n+new", f"Delete File: {path}"]
        return [Call("apply_patch", f"*** Begin Patch\n*** {hunk}\n*** End Patch\n") for hunk in hunks]
    if isinstance(program, Gemini):
        change = {"instruction": "Renew it.", "old_string": "old", "new_string": "new"}
        return [Call("replace", {"file_path": typed} | change) for typed in ("@src/taken.txt", "taken.txt")]
    if isinstance(program, Opencode):
        return [Call("edit", {"filePath": "src/taken.txt", "oldString": "old", "newString": "new"})]
    return [Call("edit", {"path": "@~/project/src/taken.txt", "edits": [{"oldText": "old", "newText": "new"}]})]


def ask_before_edits(program: Program) -> tuple[list[str], str]:
    """Returns the arguments with which it asks before an edit, and what its screen then shows."""
    if isinstance(program, Codex):
        return ["--sandbox", "read-only", "--ask-for-approval", "on-request"], "Would you like to make"
    if isinstance(program, Opencode):
        program.world.write("project/opencode.json", {"permission": {"edit": "ask"}})
    if isinstance(program, Pi):
        program.world.write(
            ".pi/agent/extensions/ask.js",
            """export default (pi) => pi.on("tool_call", async ({ input }, { ui }) => ({
              block: /free/.test(input.path) && !(await ui.confirm("Run it?", input.path)),
            }));""",
        )
    return [], "Do you want to create" if isinstance(program, Claude) else program.dialog


def locked(program: Program) -> None:
    """Each edit of a locked file is denied, and the model is told why. An edit of another file is still asked about."""
    world, model = program.world, program.world.model
    is_unchanged = lock_a_file(program)
    arguments, dialog = ask_before_edits(program)
    pane = open_terminal(program, "alice", *arguments)
    denied = [program.write(str(world.project / "docs/new.md"), "new\n"), *edits(program)]
    # Claude Code edits only what it has read.
    reads = [Call("Read", {"file_path": str(world.project / "src/taken.txt")})] if isinstance(program, Claude) else []
    model.scripts["alice"].extend([*reads, *denied, program.write(str(world.project / "free.txt"), "new\n")])
    pane.submit("Go on.")
    pane.shows(dialog)
    assert not model.scripts["alice"], "it asked about a locked file"
    assert model.conversation("alice").count(DENIAL) == len(denied) and "st lock add --wait" in model.heard("alice")
    assert is_unchanged() and not (world.project / "free.txt").exists()

    def approve() -> bool:
        pane.press("Enter")
        return (world.project / "free.txt").exists()

    eventually("the other file is written", approve)


def without_asking(program: Program) -> list[str]:
    flags = {Claude: "--permission-mode=acceptEdits", Codex: "--sandbox=workspace-write", Gemini: "--yolo"}
    return [flag for kind, flag in flags.items() if isinstance(program, kind)]


def locked_installed(program: Program) -> None:
    """What `st hooks install` adds denies it too, with no mount and where nothing is asked."""
    world, model = program.world, program.world.model
    is_unchanged = lock_a_file(program)
    world.run("st", "hooks", "install", "--for", program.name)
    if isinstance(program, Codex):
        pane = Pane(world, "review", ["codex", "--no-daemon"], program.env("bob"))
        trust_hooks(pane)
        pane.shows(program.ready)
    model.scripts["alice"].extend(program.write(str(world.project / name), "new\n") for name in ("docs/a", "free.txt"))
    command = [program.name, *without_asking(program), *program.headless, "The first prompt."]
    world.run(*command, env=program.env("alice") | {"ST_AGENT": "alice"})
    assert model.conversation("alice").count(DENIAL) == 1 and is_unchanged() and (world.project / "free.txt").exists()


def locked_subagent(program: Program) -> None:
    """A subagent is denied as its agent is."""
    world, model = program.world, program.world.model
    is_unchanged = lock_a_file(program)
    heard = []

    def finish() -> Call | str:
        heard.append(model.conversation("alice"))
        return Call("complete_task", {"result": {"response": "Done."}}) if isinstance(program, Gemini) else "Done."

    steps: list[Step] = [delegate(program), program.write(str(world.project / "docs/new.md"), "new\n"), finish]
    run_headless(program, steps, *without_asking(program))
    assert DENIAL in heard[0] and "The first prompt." not in heard[0] and is_unchanged()


SCENES: dict[Callable[[Program], None], list[type[Program]]] = {
    locked: EVERY,
    locked_installed: EVERY,
    locked_subagent: [Claude, Gemini, Opencode],
}
