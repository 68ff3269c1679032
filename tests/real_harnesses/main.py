"""Runs each scene in a world of its own. scripts/test-harnesses starts this."""

import os
import sys
import time
from pathlib import Path

import activity
import locks
import needs
import notices
import own_settings
import resuming
import teamwork
import wakes
from programs import PROGRAMS
from scenes import SCENES, relay
from world import World, run_isolated

SCENES.update(locks.SCENES)
SCENES.update(own_settings.SCENES)
SCENES.update(notices.SCENES)
SCENES.update(activity.SCENES)
SCENES.update(wakes.SCENES)
SCENES.update(needs.SCENES)
SCENES.update(resuming.SCENES)
PLAYS = [(scene.__name__, program.name) for scene, programs in SCENES.items() for program in programs]
PLAYS.append(("relay", "three"))
PLAYS.append(("team", "two"))


def play(scene_name: str, program: str) -> None:
    world = World()
    try:
        if scene_name == "relay":
            relay(world)
        elif scene_name == "team":
            teamwork.team(world)
        else:
            next(scene for scene in SCENES if scene.__name__ == scene_name)(PROGRAMS[program](world))
    except Exception:
        for pane in world.panes:
            print(f"{pane.name}'s screen:\n{pane.screen()}")
        for agent in list(world.model.requests):
            print(f"The end of {agent}'s conversation:\n{world.model.conversation(agent)[-4000:]}")
        raise


def main(st: str, programs: str, *words: str) -> int:
    scenes, names = {scene for scene, _ in PLAYS}, set(PROGRAMS)
    if set(words) - scenes - names:
        print(f"usage: scripts/test-harnesses [{'|'.join(sorted(scenes) + sorted(names))}]...", file=sys.stderr)
        return 2
    failures = 0
    for scene, program in PLAYS:
        if scene in (scenes & set(words) or scenes) and (program in words or not names & set(words)):
            started = time.monotonic()
            failed = run_isolated(__file__, [scene, program], Path(st), Path(programs)) != 0
            print(
                f"{'FAILED' if failed else 'ok':8}{scene:18}{program:10}{time.monotonic() - started:4.0f} s", flush=True
            )
            failures += failed
    return min(failures, 1)


if __name__ == "__main__":
    if "SCRATCH" in os.environ and os.getppid() == 1:
        play(*sys.argv[1:])
    else:
        sys.exit(main(*sys.argv[1:]))
