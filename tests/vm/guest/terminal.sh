# shellcheck shell=bash source-path=SCRIPTDIR
# shellcheck disable=SC2016
# What root never meets: prompts, folders that it cannot write, and sandboxes in which it cannot mount.
. "${0%/*}/checks.sh"
test -t 0

for sandbox in 'setpriv --no-new-privs' 'bwrap --dev-bind / /' 'bwrap --bind / / --dev /dev' 'unshare --map-current-user'; do
  read -ra sandbox <<<"$sandbox"
  fails '`st mount` outside it' "${sandbox[@]}" st doctor
  fails '`st mount` outside it' "${sandbox[@]}" st mount
done
mkdir -p ~/st/early
has "$(st doctor)" 'holds files, with nothing mounted'
rmdir ~/st/early
mount_team
fails 'where it was mounted' setpriv --no-new-privs st unmount

cd @alice
echo hello >bob/inbox/note.md
mkdir alice/resources
echo https://example.com >alice/resources/link.md
sh -c 'exec >bob/inbox/note.md; echo half; kill -KILL $$' || true
same "$(count .st/undelivered alice/resources)" 2
timeout --foreground 60 rm .st/undelivered/* alice/resources/*
same "$(count .st/undelivered alice/resources)" 0
fails 'not permitted' timeout --foreground 60 rm bob/inbox/*
has "$(cat .st/why)" no-delete
test ! -w "$(echo bob/inbox/*)"

cd
sudo ST_ROOT="$root" ST_AGENT=alice st message send dave -m 'made by root'
test ! -w st/dave/inbox
fails 'denied' sh -c 'echo hello >st/@alice/dave/inbox/note.md'
has "$(cat st/@alice/.st/why)" 'namei -l'
fails 'denied' sh -c 'echo hello >st/@alice/bob,dave/inbox/note.md'
fails 'denied' env ST_AGENT=alice st message send dave -m hello
fails 'denied' timeout 60 cat st/@bob/.st/claim/dave
same "$(count st/.st/undelivered st/bob/inbox)" 1
