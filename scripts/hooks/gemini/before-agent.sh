#!/usr/bin/env bash
# Gemini CLI, BeforeAgent: adds the desk, the saved notes and the inbox to a session's first prompt.

[ -n "${ST_AGENT:-}" ] && [ "${ST_LAUNCH:-}" != gemini ] || exit 0
exec "${ST_BIN:-st}" hooks run event BeforeAgent
