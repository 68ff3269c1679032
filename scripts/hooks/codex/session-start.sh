#!/usr/bin/env bash
# Codex, SessionStart: reports the agent's saved notes and its unread mail.
# With --native the report has the form that Codex's output schema asks for.

# From this folder, found without dirname: PATH need hold nothing but st.
# shellcheck source=scripts/hooks/codex/common.sh
. "${BASH_SOURCE[0]%"${BASH_SOURCE[0]##*/}"}./common.sh"
run_hook codex-session-start "$@"
