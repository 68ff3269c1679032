#!/usr/bin/env bash
# Claude Code, PreCompact. A failing hook can block compaction, so the work runs in a second script,
# and not even a syntax error there gets out.

bash "$(dirname "$0")/pre-compact.impl.sh" </dev/null >/dev/null 2>&1
exit 0
