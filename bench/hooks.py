"""Each hook that runs at a tool call, or as a turn starts or ends, beside 10,000 unread messages and 1,000 locks."""

import itertools
import json
import os
import subprocess
import time
from pathlib import Path

import mounts
import trees
from measure import Trial, by_turns, duration, row, table

UNREAD = 10_000
LOCKS = 1_000
LIMIT_S = 0.015
ROUNDS = 30
NUMBERS = itertools.count(UNREAD)
# The events of Claude Code, Codex and Gemini CLI that hold the agent up. Their hooks are read from an install.
EVENTS = {
    *("UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure", "Stop", "Interrupt"),
    *("BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"),
}
# What the modules of opencode and Pi run at the same moments.
OF_MODULES = ["opencode-before-edit", "pi-before-edit", "news --urgent", "news"]
OF_MODULES += ["activity pi turn-starts", "activity pi turn-ends"]
WRITING_TOOLS = {"claude": "Write", "codex": "apply_patch", "gemini": "write_file", "opencode": "write", "pi": "write"}


def commands() -> list[str]:
    found = []
    for harness in "claude-code", "codex", "gemini":
        described = json.loads(subprocess.check_output(["st", "hooks", "path", "--for", harness, "--json"]))
        roles = (script["role"].partition(": runs `st hooks run ") for script in described["scripts"])
        found += [command.rstrip("`") for event, _, command in roles if event in EVENTS]
    # Claude Code's waiter runs in the background, until there is mail.
    return [command for command in dict.fromkeys(found + OF_MODULES) if command != "claude-wake"]


def hook(command: str, root: Path, project: Path, path: str) -> Trial:
    """A trial in which bob is about to write `path`, or just has."""
    patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"
    details = {
        "session_id": "one",
        "cwd": str(project),
        "tool_name": WRITING_TOOLS.get(command.split("-")[0], "Write"),
        "tool_input": {"file_path": path, "filePath": path, "path": path, "command": patch},
    }
    sent = json.dumps(details).encode()
    environment = {**os.environ, "ST_ROOT": str(root), "ST_AGENT": "bob"}

    def run() -> float:
        start = time.perf_counter()
        words = ["st", "hooks", "run", *command.split()]
        printed = subprocess.check_output(words, input=sent, env=environment, cwd=project)
        seconds = time.perf_counter() - start
        if command.endswith("before-edit") and (b"alice holds" in printed) != path.startswith("locked/"):
            raise RuntimeError(f"{command} answered {printed!r} for {path}")
        return seconds

    return run


def after_an_arrival(trial: Trial, root: Path, priority: str) -> Trial:
    """The same trial, just after one more message has come for bob."""

    def run() -> float:
        staged = root.with_name("staged")
        staged.write_text(f"---\nfrom: alice\npriority: {priority}\n---\nhello\n")
        message = staged.rename(root / "bob" / "inbox" / f"{trees.message_id(next(NUMBERS))}.md")
        seconds = trial()
        message.unlink()
        return seconds

    return run


def run(folder: Path) -> None:
    root, project = folder / "root", folder / "project"
    trees.one_inbox(root, UNREAD)
    (project / ".git").mkdir(parents=True)
    names = [f"locked/{number}.rs" for number in range(LOCKS)]
    environment = {**os.environ, "ST_ROOT": str(root), "ST_AGENT": "alice"}
    for first in range(0, LOCKS, 100):
        subprocess.check_output(["st", "lock", "add", *names[first : first + 100]], env=environment, cwd=project)

    cases = {f"`{command}`": (command, "src/deep/in/the/tree.rs") for command in commands()}
    cases["`claude-before-edit`, which denies"] = ("claude-before-edit", names[-1])

    def medians(seen_at: Path) -> list[list[float]]:
        """With nothing new, and after an arrival. The last of each is in a turn that has heard of none of the mail."""
        trials = [hook(command, seen_at, project, path) for command, path in cases.values()]
        # Urgent mail is told by every hook that tells of any.
        quiet = by_turns(ROUNDS, *trials)
        arrived = by_turns(ROUNDS, *(after_an_arrival(trial, root, "high") for trial in trials))
        hook("forget", seen_at, project, "")()
        untold = hook("news --urgent", seen_at, project, "")
        return [quiet + by_turns(ROUNDS, untold), arrived + by_turns(ROUNDS, after_an_arrival(untold, root, "normal"))]

    plain = medians(root)
    with mounts.ours(root) as mount:
        mount.wait_for_index()
        mounted = medians(mount.path / "@bob")
    # The daemon still writes to local state after the unmount, and that folder is about to be removed.
    while Path(f"/proc/{mount.pid}/cwd").exists():
        time.sleep(0.05)
    columns = "With no mount, median", "The same, after one new message", "At a desk", "The same, after one new message"
    table("`st hooks run`", *columns, f"Within {duration(LIMIT_S)}")
    for case, *times in zip([*cases, "`news --urgent`, with all of it untold"], *plain, *mounted, strict=True):
        row(case, *map(duration, times), "yes" if max(times) <= LIMIT_S else "NO")
