# shellcheck shell=bash
# Sourced by the Codex hooks. `st` builds the report, so no message's text passes through the shell
# unescaped.

refuse() {
  echo "st-codex-hook: $1" >&2
  exit 1
}

# run_hook NAME [--native]
run_hook() {
  # `st launch` brings hooks of its own.
  [ -n "${ST_AGENT:-}" ] && [ "${ST_LAUNCH:-}" != codex ] || exit 0
  command -v st >/dev/null || refuse 'st not on PATH'

  local reason
  { reason=$(st hooks run "$@" 2>&1 >&3 </dev/null); } 3>&1 && exit 0

  reason=${reason:-exit status $?}
  reason=${reason//[[:cntrl:]]/ }
  reason=${reason//\\/\\\\}
  reason=${reason//\"/\\\"}
  printf '{"systemMessage":"st hook failed: %s","continue":true}\n' "$reason"
  exit 0
}
