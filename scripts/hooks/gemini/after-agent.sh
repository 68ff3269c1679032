#!/usr/bin/env bash
# Gemini CLI, AfterAgent: keeps the turn going if there is new mail.

[ -n "${ST_AGENT:-}" ] && [ "${ST_LAUNCH:-}" != gemini ] || exit 0
exec "${ST_BIN:-st}" hooks run event AfterAgent </dev/null
