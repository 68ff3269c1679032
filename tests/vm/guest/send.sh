# shellcheck shell=bash source-path=SCRIPTDIR
# Sends numbered messages for ever, and acknowledges each on the terminal. usage: send.sh WAY [prepare]
. "${0%/*}/checks.sh"
way=$1
export ST_ROOT=/mnt/$way/tree XDG_STATE_HOME=/mnt/$way/state ST_MOUNT=~/$way ST_AGENT=alice
[[ $way != *-control ]] || export ST_FSYNC=0

if [ "${2:-}" = prepare ]; then
  sudo mount --mkdir "/dev/disk/by-id/virtio-$way" "/mnt/$way"
  mkdir -p "$ST_ROOT"/{alice,bob,carol}/{inbox,archive}
  [[ $way != mount-* && $way != group-* ]] || st mount
  exit
fi

send() {
  local desk=$ST_MOUNT/@alice job
  case $way in
    command | command-control) st message send bob -m "$1" ;;
    job)
      # The job before this one moves to the archive while this one is acknowledged.
      [ "$n" = 1 ] || { job=$(st message claim bob) && st message archive bob "$job"; } || return
      st message send bob -m "$1"
      ;;
    mount-sync | mount-control) echo "$1" >"$desk/bob/inbox/note.md" && sync "$desk/bob/inbox" ;;
    group-sync) echo "$1" >"$desk/bob,carol/inbox/note.md" && sync "$desk/bob,carol/inbox" ;;
    mount-no-sync) echo "$1" >"$desk/bob/inbox/note.md" && ls "$desk/bob/inbox" ;;
  esac
}

# Another program's fsync commits the journal, and with it any name whose bytes are not yet on disk.
while :; do echo >>"/mnt/$way/other" && sync "/mnt/$way/other" && sleep 3; done &

printf -v filling '%5000s' ''
filling=${filling// /x}
for ((n = 1; ; n++)); do
  if send "$n $filling $n" >/dev/null; then echo "sent $way $n"; else echo "failed $way $n"; fi
  # With no disk to wait for, a control would take the whole processor.
  [[ $way != *-control ]] || sleep 1
done
