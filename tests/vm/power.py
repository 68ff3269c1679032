"""Power cuts while mail is being sent, with a slow disk for each way of sending so that none syncs for another.

A boot is slow, so each cut but the last is a copy of the disks, taken while qemu is frozen. The last is a SIGKILL.
"""

import re
import subprocess
import tarfile
import time
from collections import Counter
from pathlib import Path

from machine import Machine

# guest/send.sh has each. A durable way loses nothing that it acknowledged, and a control must.
DURABLE = ["command", "job", "mount-sync", "group-sync"]
CONTROLS = ["command-control", "mount-control"]
WAYS = [*DURABLE, "mount-no-sync", *CONTROLS]
CUTS = 12
SECONDS_BETWEEN = 4

Acknowledged = dict[str, set[int]]


def power(machine: Machine) -> None:
    cuts = send_and_cut(machine)
    machine.boot()
    machine.ann.log_in("ann")
    totals = {way: Counter[str]() for way in WAYS}
    for cut, acknowledged in enumerate(cuts):
        for way in WAYS:
            status, report = machine.ann.attempt(f"bash /share/recover.sh {way} {cut}")
            assert status == 0 or way in CONTROLS, f"after cut {cut} of {way}:\n{report}"
            kept, damaged = read_tree(machine.share / f"{way}.{cut}.tar", 2 if way == "group-sync" else 1)
            totals[way].update(lost=len(acknowledged[way] - kept), damaged=damaged)
    print(f"{'way of sending':18}{'cuts':>6}{'acknowledged':>14}{'lost':>7}{'damaged':>9}")
    for way, total in totals.items():
        print(f"{way:18}{CUTS:6}{len(cuts[-1][way]):14}{total['lost']:7}{total['damaged']:9}")
    for way, total in totals.items():
        assert total["lost"] == 0 or way not in DURABLE, f"{way} lost mail"
        assert total["damaged"] == 0 or way in CONTROLS, f"{way} left a damaged file"
        assert total["lost"] > 0 or way not in CONTROLS, f"{way} lost nothing, so the cuts prove nothing"


def send_and_cut(machine: Machine) -> list[Acknowledged]:
    """Gives what had been acknowledged by each cut. A cut comes the moment after an acknowledgement."""
    ann, cuts = machine.ann, list[Acknowledged]()
    acknowledged: Acknowledged = {way: set() for way in WAYS}

    def hear() -> str:
        said, line = ann.expect(r"(sent|failed) (\S+) (\d+)\n")
        assert line[1] == "sent", f"{line[0]}{said}"
        acknowledged[line[2]].add(int(line[3]))
        return line[2]

    ann.run(f"for way in {' '.join(WAYS)}; do bash /share/send.sh $way prepare || break; done; sync")
    ann.type(f"for way in {' '.join(WAYS)}; do bash /share/send.sh $way & done; wait")
    while not all(acknowledged.values()):
        hear()
    for cut in range(CUTS):
        due = time.monotonic() + SECONDS_BETWEEN
        while hear() != DURABLE[cut % len(DURABLE)] or time.monotonic() < due:
            pass
        cuts.append({way: set(numbers) for way, numbers in acknowledged.items()})
        if cut < CUTS - 1:
            with machine.frozen():
                copy_disks(machine, cut)
    machine.cut_power()
    copy_disks(machine, CUTS - 1)
    return cuts


def copy_disks(machine: Machine, cut: int) -> None:
    for disk in machine.slow_disks:
        subprocess.run(["cp", "--sparse=always", disk, machine.share / f"{disk.name}.{cut}"], check=True)


def read_tree(archive: Path, copies: int) -> tuple[set[int], int]:
    """The numbers of the messages that every recipient has once and whole, and how many files are not whole."""
    found, damaged = Counter[int](), 0
    with tarfile.open(archive) as tree:
        for entry in tree:
            if file := tree.extractfile(entry):
                whole = re.fullmatch(rb"---\n(?:[ -~]+\n)+?---\n(\d+) x{5000} \1\n", file.read())
                found.update([int(whole[1])] if whole else [])
                damaged += not whole
    return {number for number, count in found.items() if count == copies}, damaged
