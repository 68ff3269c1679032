"""The release's manual, typed as printed."""

import re
import shlex
from pathlib import Path

from shell import Step, step, steps

# Every message, whole. They are sorted by their text, since ids of one millisecond have no fixed order.
MAIL = step(r"""(cd ~/.local/state/smalltalk
for file in */inbox/* */archive/*; do [ ! -f $file ] || echo "${file%/*} $(tr '\n' '|' < $file)"; done) |
sed -E 's/[0-9]{13}-[0-9a-z]{6}/ID/g; s/from: w[12]/from: WORKER/' | sort""")


def blocks(page: Path, language: str) -> list[str]:
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def session(page: Path) -> list[Step]:
    return [step(command) for command in re.findall(r"^\$ (.*)", blocks(page, "console")[0], re.MULTILINE)]


def table(page: Path, column: int) -> list[tuple[str, str]]:
    """Each command in a column of the page's first table, behind its row's purpose. `<id>` becomes `${id}`."""
    lines = page.read_text().partition("| --- |")[2].partition("\n\n")[0].splitlines()[1:]
    rows = [line.strip("| ").split(" | ") for line in lines]
    found = [(row[0], command) for row in rows for command in re.findall("`(.*?)`", row[column])]
    assert found, f"{page} has no table of commands"
    return [(purpose, re.sub(r"<(\w+)>…?", r"${\1}", command)) for purpose, command in found]


def readme(source: Path) -> list[Step]:
    return [step("st mount"), *session(source / "README.md"), step("cd; st unmount"), MAIL]


def cli(source: Path) -> list[Step]:
    """The printed id is that of another run, so the id of the message just sent takes its place."""
    typed = session(source / "docs/cli.md")
    sent = "$(st message ls bob | cut -c 15-20)"
    return [*(step(re.sub(r"(?<=reply )\w{6}", sent, each.command)) for each in typed), MAIL]


def team(source: Path) -> list[Step]:
    *setup, start, stop = blocks(source / "docs/team.md", "sh")
    *agents, top = start.splitlines()
    screen = "tmux capture-pane -p"
    return [
        *map(step, setup + agents),
        *steps(f"""
            await '[ $(st agents --status available | wc -l) = 3 ]'
            export TMUX_TMPDIR=~; tmux new-session -d -x 120 -y 40 {shlex.quote(top + "; echo $? > ~/left")}
            await '{screen} | grep w2'; tmux send-keys c c 'hello team' Enter
            await '[ $(ls st/{{manager,workers}}/archive/* st/sam/inbox/* | wc -l) = 7 ]'
            await '{screen} | grep -E "HELLO|TEAM"'; tmux send-keys q; await 'test -s left'
        """),
        step("cat left", "out: 0"),
        step("st message thread sam $(st message ls sam | sed -n 1p) | wc -l", "out: 7"),
        step(stop),
        step(MAIL.command, "HELLO", "TEAM"),
    ]


def shell_agents(source: Path) -> list[Step]:
    page = source / "docs/shell-agents.md"
    worker, manager = blocks(page, "sh")
    start, ask = session(page)
    return [
        step(f"printf %s {shlex.quote(worker)} > worker.sh; printf %s {shlex.quote(manager)} > manager.sh"),
        start,
        step("await 'test -d st/workers'"),
        step(ask.command, "out: ONE\nout: TWO"),
        step("await '[ $(ls st/workers/archive | wc -l) = 2 ]'; kill $(jobs -p); wait; st unmount"),
        MAIL,
    ]


def desks(source: Path) -> list[Step]:
    scene = steps("""
        st mount; mkdir st/alice st/bob st/carol; echo '+ a fix' > fix.diff
        id=$(ST_AGENT=bob st send alice,carol --group --subject deploy -m 'on friday?' | sed -n 1p); id=${id%.md}
        cd st/@alice; ! rm alice/inbox/$id.md
    """)
    for _, command in table(source / "docs/desks.md", 1):
        # A desk holds no files of one's own. The `sync` keeps the messages in the order of the rows.
        scene += [step(command.replace("cp fix.diff", "cp ~/fix.diff")), step("sync {alice,bob,carol}/inbox")]
    return [*scene, step("cd; st unmount"), step(MAIL.command, "ship it?", "+ a fix")]


def claims(source: Path) -> list[Step]:
    scene = steps("export ST_AGENT=w1; queue=workers name=build; st mount; mkdir st/workers st/w1")
    for column, place in [(1, "cd ~/st/@w1"), (2, "cd; st unmount")]:
        scene.append(step(place))
        for purpose, command in table(source / "docs/claims.md", column):
            # Each row starts with one job, and holds the job and the lock unless it is the row that takes them.
            scene.append(step("file=$(ST_AGENT=boss st send $queue -m 'a job')"))
            if not purpose.startswith(("Wait", "Take")):
                scene.append(step("st message claim $queue && st lock add $name"))
            scene += [
                step(command),
                step(f"st message claims; st lock ls; st message ls $queue  # after: {command}"),
                step("st message archive $queue --all; st lock add $name && st lock rm $name"),
            ]
    return scene


SCENES = {"readme": readme, "cli": cli, "team": team, "shell-agents": shell_agents, "desks": desks, "claims": claims}
