#!/usr/bin/env bash
# Claude Code, SessionStart. With --context, hands the agent its desk, its saved notes and its inbox before
# its first step. Without, it runs in the background, and starts a turn if mail is waiting.

# `st launch` brings hooks of its own.
[ -n "${ST_AGENT:-${ST_IDENTITY:-}}" ] && [ "${ST_LAUNCH:-}" != claude ] || exit 0
[ "${1:-}" != --context ] || exec "${ST_BIN:-st}" hooks run event SessionStart </dev/null

# With asyncRewake, status 2 makes Claude Code start a turn with the text on stderr.
exec "${ST_BIN:-st}" hooks run claude-wake --backlog </dev/null
