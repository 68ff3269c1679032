"""Runs the benchmarks, and prints the figures of docs/performance.md."""

import argparse
import os
import signal
import tempfile
from functools import partial
from pathlib import Path

import against
import axes
import claims
import desks
import hooks
import jobs
import listeners
import live_view
import load
import passes
import peers
import remote_jobs
import restarts
import rival
import scale
import stalls
import syncing
import trims

PARTS = ["peers", "rival", "scale", "axes", "desks", "claims", "trims", "stalls", "load", "listeners", "top", "sync"]
PARTS += ["hooks", "jobs", "passes", "remote-jobs", "restarts"]


def run(part: str, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="st-bench-") as name:
        folder = Path(name).resolve()
        os.environ.update(HOME=name, XDG_STATE_HOME=str(folder / "state"))
        if part == "scale":
            scale.run(folder, options.counts)
        elif part == "desks":
            desks.run(folder, options.counts)
        elif part == "sync":
            syncing.run(folder, options.counts)
        elif part == "passes":
            passes.run(folder)
        elif part == "remote-jobs":
            remote_jobs.run(folder)
        elif part == "restarts":
            restarts.run(folder)
        elif part == "claims":
            claims.run(folder)
        elif part == "peers":
            peers.run(folder, only_reads=options.reads)
        else:
            parts = {"stalls": stalls, "load": load, "listeners": listeners, "top": live_view, "hooks": hooks}
            (parts | {"rival": rival, "axes": axes, "jobs": jobs, "trims": trims})[part].run(folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument(
        "--counts", nargs="+", type=int, default=[10_000, 100_000, 1_000_000], help="for scale, desks and sync"
    )
    parser.add_argument("--reads", action="store_true", help="for peers: only `cat *` and `grep -r`, idle and busy")
    parser.add_argument("--against", type=Path, metavar="ST", help="run each part with this st too, and compare")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    # So that the mounts go too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in options.parts or PARTS:
        part = partial(run, name, options)
        if options.against:
            against.run(part, options.against)
        else:
            part()


if __name__ == "__main__":
    main()
