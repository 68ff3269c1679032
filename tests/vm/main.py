"""Boots the machine, installs the package and runs the parts. scripts/test-vm starts this."""

import argparse
import os
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from machine import Machine
from manual import readme, team
from power import WAYS, power
from units import units


def script(name: str) -> Callable[[Machine], object]:
    return lambda machine: machine.ann.run(f"bash /share/{name}.sh", patience=900)


def restarts(machine: Machine) -> None:
    for way, variable, usual in (("upgrade", "ST_TEST_UPGRADES", 200), ("kill", "ST_TEST_KILLS", 1000)):
        if count := int(os.environ.get(variable, usual)):
            limit = 300 + 30 * count
            machine.ann.run("bash /share/reset.sh")
            print(machine.ann.run(f"timeout {limit} bash /share/restarts.sh {way} {count}", patience=limit + 60))


PARTS: dict[str, Callable[[Machine], object]] = {
    "readme": readme,
    "desk": script("desk"),
    "team": team,
    "writers": script("writers"),
    "terminal": script("terminal"),
    "users": script("users"),
    "restarts": restarts,
    "units": units,
    "power": power,
}


def run_parts(machine: Machine, names: list[str]) -> int:
    machine.ann.log_in("ann")
    machine.ann.run("sudo dpkg --install /share/*.deb")
    print(machine.ann.run("echo $(st --version), as $(id -un), on Linux $(uname -r)"))
    failures = 0
    for name in names:
        started, outcome = time.monotonic(), "ok"
        try:
            machine.ann.run("cd; bash /share/reset.sh")
            PARTS[name](machine)
        except AssertionError:
            traceback.print_exc()
            failures, outcome = failures + 1, "FAILED"
        print(f"{outcome:8}{name:10}{time.monotonic() - started:4.0f} s")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/test-vm")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} [default: all]")
    parser.add_argument("--work", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    machine = Machine(arguments.work)
    shutil.copytree(Path(__file__).with_name("guest"), machine.share, dirs_exist_ok=True)
    machine.share.chmod(0o777)
    machine.add_slow_disks(WAYS)
    machine.boot()
    try:
        return min(run_parts(machine, [name for name in PARTS if name in (arguments.parts or PARTS)]), 1)
    finally:
        machine.cut_power()
        print(f"What the terminals showed is in {machine.folder}/*.log")


if __name__ == "__main__":
    sys.exit(main())
