#!/usr/bin/env bash
# If the agent saved no notes before compaction, leaves it a note that says so.

agent=${ST_AGENT:-${ST_IDENTITY:-}}
case $agent in '' | .* | */*) exit 0 ;; esac
context=${ST_ROOT:-$HOME/.local/state/smalltalk}/$agent/context
log=$context/.flush-errors.log

# Only status 1 means blank: notes that cannot be read may still be real.
if [ -e "$context/now.md" ]; then
  LC_ALL=C grep -q '[^[:space:]]' "$context/now.md"
  [ $? -eq 1 ] || exit 0
fi

now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
seconds=${ST_PRECOMPACT_TIMEOUT_S:-}
number='^[0-9]*\.?[0-9]+$'
[[ $seconds =~ $number ]] || seconds=5

# macOS has no `timeout`. The NUL ends the reading, even if a child of the killed program keeps the pipe open.
IFS= read -r -d '' outcome < <(
  printf '%s\n' "# Compacted at $now" '' \
    'No state was saved before this compaction. Rebuild it from git (status, log) and from your inbox,' \
    'then save it here with: st context write' |
    "${ST_BIN:-st}" context write 2>&1 >/dev/null &
  writer=$!
  { [[ $seconds =~ [1-9] ]] && sleep "$seconds" && kill -KILL $writer; } >/dev/null 2>&1 &
  wait $writer
  printf ':%s\0' $?
  kill $! 2>/dev/null
)
status=${outcome##*:}
[ "$status" != 0 ] || exit 0
error=${outcome%:*}
error=${error%$'\n'}
[ "$status" != 137 ] || error="no answer within $seconds s"

# Sync can bring a symlink, and the log must not be written through one.
for path in "${context%/*}" "$context" "$log"; do
  [ ! -L "$path" ] || exit 0
done
mkdir -p "$context"
printf '%s st context write exited with %s: %s\n' "$now" "$status" "$error" >>"$log"
if [ "$(wc -c <"$log")" -gt 102400 ]; then
  kept=$(tail -c 51200 "$log")
  printf '%s\n' "$kept" >"$log"
fi
exit 0
