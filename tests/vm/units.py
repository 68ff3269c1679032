"""The systemd units, installed as the manual says, through a reload, a crash, restarts, a logout and a reboot."""

from machine import Machine
from manual import blocks

KEEPER = "systemctl --user show -P MainPID st-mount"
IS_SUPERVISED = f'grep -sqx "PPid:.$({KEEPER})" "/proc/$(cat ~/st/.st/pid 2>&-)/status"'
IS_MOUNTED = "grep -q fuse.st /proc/mounts"


def units(machine: Machine) -> None:
    ann, root = machine.ann, machine.other
    ann.run("mkdir -p ~/peer && st peer add near local:$HOME/peer")
    for line in next(block for block in blocks("docs/install.md", "sh") if "--print-unit" in block).splitlines():
        ann.run(line)
    ann.run(f"{IS_SUPERVISED} && mkdir ~/st/alice ~/st/bob")
    send_and_sync(machine, "started")

    ann.run("echo alice > ~/st/.st/me && mkdir ~/st/@alice/.st/locks/kept")
    replace_daemon(machine, "systemctl --user reload st-mount", "reloaded")
    replace_daemon(machine, "kill -KILL $(cat ~/st/.st/pid)", "crashed")
    ann.run(f"systemctl --user restart st-mount st-sync && {IS_SUPERVISED}")
    assert "alice" not in ann.run("cat ~/st/.st/me"), "the manual says that a restart forgets .st/me"
    assert "alice" in ann.run("cat ~/st/.st/locks/kept/holder")
    send_and_sync(machine, "restarted")

    ann.run("systemctl --user kill --signal KILL st-mount st-sync")
    ann.wait_until(IS_SUPERVISED)
    send_and_sync(machine, "killed")

    # systemd's signal races with the helper that unmounts.
    for _ in range(10):
        ann.run("systemctl --user reset-failed st-mount; systemctl --user start st-mount")
        ann.run(f"systemctl --user stop st-mount && ! {IS_MOUNTED}")
    ann.run("st mount && systemctl --user start st-mount")
    assert "standing by" in ann.run("systemctl --user status st-mount")
    ann.run("st unmount")
    ann.wait_until(IS_SUPERVISED)

    # A logout ends the units, unless the user lingers.
    root.log_in("root")
    root.run("loginctl disable-linger ann")
    ann.log_out()
    root.wait_until("! pgrep -u ann >/dev/null")
    root.run(f"! {IS_MOUNTED} && loginctl enable-linger ann")
    root.wait_until(IS_MOUNTED)
    ann.log_in("ann")

    ann.run("echo rebooted > ~/st/@alice/bob/inbox/note.md")
    machine.reboot()
    ann, root = machine.ann, machine.other
    root.log_in("root")
    root.wait_until(f"{IS_MOUNTED} && grep -rq rebooted ~ann/peer")
    root.log_out()
    ann.log_in("ann")
    ann.run(f"{IS_SUPERVISED} && st doctor && st check")
    words = ["started", "reloaded", "crashed", "restarted", "killed", "rebooted"]
    assert ann.run("tail -qn 1 ~/st/bob/inbox/*").split() == words
    assert ann.run("systemctl --user show -P NRestarts st-mount st-sync").split() == ["0", "0"]

    ann.run("st peer rm near; systemctl --user restart st-sync; sleep 15")
    assert ann.run("systemctl --user show -P NRestarts st-sync") == "0", "with no peers, the unit keeps restarting"


def replace_daemon(machine: Machine, command: str, word: str) -> None:
    """The unit keeps its main process, and the shell its working folder and its name."""
    ann = machine.ann
    keeper, daemon = ann.run(KEEPER), ann.run("cat ~/st/.st/pid")
    ann.run(f"cd ~/st/bob && {command}")
    ann.wait_until(f"grep -qsvx {daemon} ../.st/pid")
    assert ann.run(KEEPER) == keeper, f"`{command}` restarted the unit"
    assert "alice" in ann.run("cat ../.st/me")
    ann.run(f"ls inbox && cd && {IS_SUPERVISED} && systemctl --user is-active st-mount")
    send_and_sync(machine, word)


def send_and_sync(machine: Machine, word: str) -> None:
    machine.ann.run(f"echo {word} > ~/st/@alice/bob/inbox/note.md")
    machine.ann.wait_until(f"grep -rqx {word} ~/peer")
