# shellcheck shell=bash
# The workers of restarts.sh. They note what succeeded and what failed in $notes, which is outside the mount.
: "${notes=}"

# nap MILLISECONDS: under emulation, `sleep` takes longer than that to start.
nap() {
  local seconds
  printf -v seconds 0.%03d $(($1 + 1))
  read -rt "$seconds" <>"$notes/silence" || true
}

# step NAME NUMBER COMMAND...
step() {
  local name=$1 number=$2
  if "${@:3}" 2>>"$notes/errors/$name"; then
    echo "$name.$number" >>"$notes/done/$name"
    echo >"$notes/went/$name"
  else
    echo "$name.$number" >>"$notes/failed"
  fi
}

# repeat NAME COMMAND...
repeat() {
  local round=0
  until [ -e "$notes/stop" ]; do
    step "$1" $((++round)) "${@:2}"
    nap $((RANDOM % 400))
  done
}

# audit.awk knows this text. The naps keep drafts open for a restart to meet.
send() {
  local part
  for part in 1 2 3 4; do
    printf '%s %0*d\n' "$name.$number" $((number % 7 * 300 + 1)) $part || return
    ((RANDOM % 4)) || nap 20
  done >"$1"
}

# send_by_scratch INBOX
send_by_scratch() {
  send "$1/.draft.$name.$number" && mv "$1/.draft.$name.$number" "$1/moved.md"
}

append() {
  echo "$name.$number" >>alice/tasks/lines.md
}

archive() {
  local waiting
  waiting=$(cat .st/wait/bob) || return
  mapfile -t waiting <<<"$waiting"
  mv "${waiting[@]/#/bob/inbox/}" bob/archive/
}

# list NAME: the working folder holds just that.
list() {
  local found
  found=$(ls) && { [ "$found" = "$1" ] || ! echo "the listing was '$found'" >&2; }
}

work_in_sandbox() {
  cat .st/claim/jobs >/dev/null
  repeat 8 send erin/inbox/boxed.md
  grep -q ' /mnt/.git ro,' /proc/self/mountinfo
  same "$(ls .git)" HEAD
  fails 'Read-only file system' touch .git/config
  touch "$notes/sandbox-is-whole"
  exec sleep infinity
}
