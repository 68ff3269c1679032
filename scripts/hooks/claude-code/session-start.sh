#!/usr/bin/env bash
# Claude Code, SessionStart: hands the agent its saved notes and sends it to its inbox.

context=$("${ST_BIN:-st}" hooks run context 2>/dev/null </dev/null) || context=
{
  [ -z "$context" ] || printf '%s\n\n' "$context"
  echo 'Do the smalltalk boot ritual now: set status to available (unless it is dnd), then drain inbox (read, reply, archive).'
} >&2

# With asyncRewake, status 2 makes Claude Code start a turn with the text on stderr.
exit 2
