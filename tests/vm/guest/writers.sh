# shellcheck shell=bash source-path=SCRIPTDIR
# shellcheck disable=SC2016
# Writers that race for one name, and writers that are killed.
. "${0%/*}/checks.sh"
mount_team

race() {
  for writer in 1 2 3 4; do
    for n in {1..50}; do echo "text $writer.$n" >"$1/inbox/same.md"; done &
  done
  wait
  same "$(tail -qn 1 "$1"/inbox/* | sort)" "$(printf 'text %s\n' {1..4}.{1..50} | sort)"
}
race bob
race @alice/carol

# Of several who archive one message, one succeeds.
for message in $(find carol/inbox -type f | sed -n 1,5p); do
  same "$(for _ in 1 2 3 4; do { mv "$message" carol/archive/ 2>&- && echo moved; } & done)" moved
done

# The daemon may not inspect a program that its user cannot read, such as one that is setuid.
sudo install -m 711 /bin/dash /tmp/closed
for shell in sh /tmp/closed 'bwrap --unshare-all --dev-bind / / bash'; do
  for signal in KILL TERM SEGV; do
    $shell -c 'exec >@bob/alice/inbox/note.md; echo half; kill -$0 $$' $signal || true
  done
  $shell -c 'exec >@bob/alice/inbox/note.md; echo whole'
done
same "$(tail -qn 1 alice/inbox/* | xargs)" 'whole whole whole'
same "$(count .st/undelivered)" 9

# A draft that is open when the daemon or the keeper is killed, or when the mount is torn away.
cd
for ending in 'kill -KILL $(cat st/.st/pid)' 'kill -KILL $(keeper)' 'sudo umount -lf st'; do
  pid=$(cat st/.st/pid)
  exec 3>st/@bob/alice/inbox/note.md
  echo half >&3
  eval "$ending" 3>&-
  eventually test ! -e "/proc/$pid"
  fails 'write error' eval 'echo more >&3'
  exec 3>&-
  st mount
done
same "$(count st/alice/inbox) $(count st/.st/undelivered)" '3 12'
