"""Types a scene's steps into one bash, in a scratch home, and gives what each printed."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SCENE_SECONDS = 180

# When the shell ends, or this program does, the kernel ends all that the shell started and drops its mounts.
ISOLATED = [
    *["setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "--pid", "--mount-proc", "--kill-child"],
    *(["--map-root-user"] if os.geteuid() else []),
]

PRELUDE = """
set -o pipefail
umask 022
# Files that are written within one tick of the clock would have no certain order.
trap 'sleep 0.01' DEBUG
tools=$PATH
use() { PATH=$HOME/../$1:$tools; }
await() {
  local deadline=$((SECONDS + 30))
  until eval "$1" >/dev/null 2>&1; do ((SECONDS < deadline)) && sleep 0.1 || return; done
}
use tested
"""

ID = r"\d{13}-[0-9a-z]{6}(?![0-9a-z])"
VARYING = [
    (r"\b\d{13}\b", "<ms>"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?", "<time>"),
    (r"\b\d\d:\d\d:\d\d\b", "<time>"),
    (r"\b\d+[sm]\b", "<age>"),
    (r'("pid":|\bpid=|"ageMs":)\d+', r"\1<number>"),
]


@dataclass(frozen=True)
class Step:
    """A command, with the exit code and the texts that the release must give. Two equal failures prove nothing."""

    command: str
    shows: tuple[str, ...] = ()
    code: int = 0


def step(command: str, *shows: str, code: int = 0) -> Step:
    return Step(command, shows, code)


def steps(script: str) -> list[Step]:
    return [Step(line.strip()) for line in script.strip().splitlines()]


def labels(home: Path) -> dict[str, str]:
    """Names each message by its recipient and its last line, so that a wrong id still shows as a difference."""
    found = {}
    for file in sorted(home.rglob("*.md")):
        if file.parent.name in ("inbox", "archive") and re.fullmatch(ID, file.stem):
            last_line = re.sub(ID, "", file.read_text(errors="replace")).strip().rpartition("\n")[2]
            found[file.stem] = f"<{file.parents[1].name}:{'-'.join(re.findall('[A-Za-z]+', last_line)[:3])}>"
    return found


def constant(text: str, names: dict[str, str]) -> str:
    text = re.sub(ID, lambda match: names.get(match[0], "<id>"), text)
    for pattern, replacement in VARYING:
        text = re.sub(pattern, replacement, text)
    return text


def printed(record: Path) -> str:
    """Stdout, then stderr, then the exit code, with each line marked."""
    lines = []
    for stream in ("out", "err"):
        text = record.with_suffix(f".{stream}").read_bytes().decode(errors="backslashreplace")
        lines += [f"{stream}: {line}" for line in text.removesuffix("\n").split("\n") if text]
        if text and not text.endswith("\n"):
            lines.append(f"{stream} has no final newline")
    code = record.with_suffix(".code")
    lines.append(f"exit {code.read_text().strip()}" if code.exists() else "did not finish")
    return "\n".join(lines)


def play(scene: list[Step], scratch: Path, release: Path, tested: Path) -> list[str]:
    """One text for each step that began. `st` is `tested`, but from `use release` to `use tested` it is `release`.

    Both twins play in the same folder, one after the other, so their paths are equal.
    """
    shutil.rmtree(scratch)
    home = scratch / "home"
    home.mkdir(parents=True)
    for name, binary in [("release", release), ("tested", tested)]:
        (scratch / name).mkdir()
        (scratch / name / "st").symlink_to(binary)
    records = [scratch / str(number) for number in range(len(scene))]
    script = PRELUDE
    for each, record in zip(scene, records, strict=True):
        path = shlex.quote(str(record))
        script += f"eval {shlex.quote(each.command)} >{path}.out 2>{path}.err; echo $? >{path}.code\n"
    (scratch / "scene").write_text(script)
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "TZ": "UTC"}
    with suppress(subprocess.TimeoutExpired):
        shell = [*ISOLATED, "bash", "../scene"]
        subprocess.run(shell, cwd=home, env=environment, stdin=subprocess.DEVNULL, timeout=SCENE_SECONDS, check=False)
    names = labels(home)
    texts = [printed(record) for record in records if record.with_suffix(".out").exists()]
    return [constant(text.replace(str(home), "~"), names) for text in texts]
