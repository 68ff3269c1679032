"""Plays each scene with the last release and with the new binary, and compares. scripts/check-release starts this."""

import difflib
import re
import signal
import sys
import tempfile
from pathlib import Path

import manual
import stored
from meant import MEANT
from shell import Step, play

SCENES = {**stored.SCENES, **manual.SCENES}


def comparable(command: str, text: str) -> list[str]:
    """The lines less what is meant to differ. JSON gets a line for each object, so that a diff can be read."""
    for meant in MEANT:
        if re.search(meant.command, command):
            text = re.sub(meant.text, "", text, flags=re.MULTILINE)
    return text.replace("},", "},\n     ").split("\n")


def fault(step: Step, old: str, new: str) -> str | None:
    if not old.endswith(f"exit {step.code}") or not all(text in old for text in step.shows):
        return f"The release should exit {step.code} and show {list(step.shows)}, so the scene is wrong:\n{old}"
    lines = [comparable(step.command, text) for text in (old, new)]
    return "\n".join(difflib.unified_diff(lines[0], lines[1], "release", "new", lineterm="")) or None


def faults(scene: list[Step], release: Path, new: Path) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="st-release-") as scratch:
        before = play(scene, Path(scratch), release, release)
        after = play(scene, Path(scratch), release, new)
    found = [
        f"$ {step.command}\n{text}"
        for step, old_text, new_text in zip(scene, before, after, strict=False)
        if (text := fault(step, old_text, new_text))
    ]
    if not len(scene) == len(before) == len(after):
        found.append(f"Of {len(scene)} steps, the release began {len(before)} and the new binary {len(after)}.")
    return found


def main(source: str, release: str, new: str, *chosen: str) -> int:
    if set(chosen) - set(SCENES):
        print(f"usage: scripts/check-release [{'|'.join(SCENES)}]...", file=sys.stderr)
        return 2
    for binary in (release, new):
        if not Path(binary).is_file():
            print(f"{binary} is no file. Name a built st, or leave the variable unset to build one.", file=sys.stderr)
            return 2
    failed = False
    for name in chosen or SCENES:
        scene = SCENES[name](Path(source))
        found = faults(scene, Path(release).resolve(), Path(new).resolve())
        print(f"{'FAILED' if found else 'ok':8}{name:14}{len(scene):4} steps")
        for text in found:
            print(f"\n{text}\n")
            failed = True
    if failed:
        print("If a difference is meant, give its upgrade step in CHANGELOG.md and list it in tests/release/meant.py.")
    return int(failed)


if __name__ == "__main__":
    # Leaving by an exception removes the scratch folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(*sys.argv[1:]))
