#!/usr/bin/env bash
# Codex, Stop: reports the mail that no earlier run has reported.
# With --native the report keeps the turn going, so that the agent deals with it.

# From this folder, found without dirname: PATH need hold nothing but st.
# shellcheck source=scripts/hooks/codex/common.sh
. "${BASH_SOURCE[0]%"${BASH_SOURCE[0]##*/}"}./common.sh"
run_hook codex-stop "$@"
