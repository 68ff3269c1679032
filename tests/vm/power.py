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
    # Sets, since what one cut loses the next may lose again.
    lost = {way: set[int]() for way in WAYS}
    damaged = {way: set[str]() for way in WAYS}
    for cut, acknowledged in enumerate(cuts):
        for way in WAYS:
            status, report = machine.ann.attempt(f"bash /share/recover.sh {way} {cut}")
            assert status == 0 or way in CONTROLS, f"after cut {cut} of {way}:\n{report}"
            kept, torn = read_tree(machine.share / f"{way}.{cut}.tar", 2 if way == "group-sync" else 1)
            lost[way] |= acknowledged[way] - kept
            damaged[way] |= torn
    print(f"{'way of sending':18}{'cuts':>6}{'acknowledged':>14}{'lost':>7}{'damaged':>9}")
    for way in WAYS:
        print(f"{way:18}{CUTS:6}{len(cuts[-1][way]):14}{len(lost[way]):7}{len(damaged[way]):9}")
    for way in WAYS:
        assert not lost[way] or way not in DURABLE, f"{way} lost mail"
        assert not damaged[way] or way in CONTROLS, f"{way} left a damaged file"
        assert lost[way] or way not in CONTROLS, f"{way} lost nothing, so the cuts prove nothing"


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


def read_tree(archive: Path, copies: int) -> tuple[set[int], set[str]]:
    """The numbers of the messages that every recipient has once and whole, and the files that are not whole."""
    found, damaged = Counter[int](), set[str]()
    with tarfile.open(archive) as tree:
        for entry in tree:
            if file := tree.extractfile(entry):
                whole = re.fullmatch(rb"---\n(?:[ -~]+\n)+?---\n(\d+) x{5000} \1\n", file.read())
                if whole:
                    found[int(whole[1])] += 1
                else:
                    damaged.add(entry.name)
    return {number for number, count in found.items() if count == copies}, damaged
