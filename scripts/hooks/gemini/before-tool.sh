#!/usr/bin/env bash
# Gemini CLI, BeforeTool: notes that a subagent starts, since its events look like the agent's own.

[ -n "${ST_AGENT:-}" ] && [ "${ST_LAUNCH:-}" != gemini ] || exit 0
exec "${ST_BIN:-st}" hooks run event BeforeTool
