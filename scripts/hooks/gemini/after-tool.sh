#!/usr/bin/env bash
# Gemini CLI, AfterTool: reports new mail of high priority.

[ -n "${ST_AGENT:-}" ] && [ "${ST_LAUNCH:-}" != gemini ] || exit 0
exec "${ST_BIN:-st}" hooks run event AfterTool
