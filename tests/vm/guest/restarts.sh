# shellcheck shell=bash source-path=SCRIPTDIR
# shellcheck disable=SC2016
# A team at work while its daemon is replaced again and again. usage: restarts.sh upgrade|kill COUNT
. "${0%/*}/checks.sh"
. "${0%/*}/workers.sh"
way=$1 restarts=$2
here=$(realpath "${0%/*}")
notes=$(mktemp -d)
export notes
mkdir "$notes"/{went,done,errors,git}
mkfifo "$notes/silence"
touch "$notes/git/HEAD"
trap 'jobs -p | xargs -r kill 2>&-' EXIT

mount_team
mkdir boxed dave erin idle jobs late rival
echo carol >.st/me
echo question >@alice/carol/inbox/note.md
question=$(ls carol/inbox)
echo work >@alice/jobs/inbox/job.md
job=$(ls jobs/inbox)
mkdir -p @alice/alice/tasks
echo '# lines' >@alice/alice/tasks/lines.md

is_blocked() {
  [[ $(readlink "/proc/$1/fd/3") == */.st/* && $(<"/proc/$1/wchan") == request_wait_answer ]]
}
readers=()
for file in .st/wait/late "@alice/.st/reply/${question%.md}" @idle/.st/work; do
  cat "$file" >"$notes/read.${#readers[@]}" &
  readers+=($!)
  eventually is_blocked $!
done

workers=()
# start FOLDER NAME STEP...
start() {
  (cd "$1" && repeat "${@:2}") &
  workers+=($!)
}
# Only two write to bob, so that the archiver keeps up and often has to wait.
start @alice 1 send bob/inbox/first.md
start @alice 2 send_by_scratch bob/inbox
start @alice 3 send_by_scratch erin/inbox
for writer in 4 5 6; do start @alice $writer send erin/inbox/same.md; done
start @dave/erin/inbox 7 send near.md
start @alice appender append
(cd @bob && while :; do step archiver 0 archive; done) &
archiver=$!
start @alice/carol/inbox lister list "$question"
bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /home --bind "$notes" "$notes" \
  --bind ~/st/@boxed /mnt --ro-bind "$notes/git" /mnt/.git --chdir /mnt --setenv ST_ROOT /mnt \
  st run -- bash -c '. "$0/checks.sh"; . "$0/workers.sh"; work_in_sandbox' "$here" &
sandbox=$!

# Everyone must get on after each restart, since the next one might free a caller who hangs.
await_everyone() {
  local name deadline=$((SECONDS + 60))
  for name in {1..8} appender archiver lister; do : >"$notes/went/$name"; done
  for name in {1..8} appender archiver lister; do
    until [ -s "$notes/went/$name" ]; do
      if [ $SECONDS -ge $deadline ]; then
        echo "$name is stuck after $1 restarts"
        tail "$notes"/errors/*
        ps -o pid,ppid,stat,etimes,wchan:22,args -u "$UID" | cut -c -160
        exit 1
      fi
      nap 50
    done
  done
}

is_replaced() {
  local now
  { read -r now <.st/pid; } 2>>"$notes/errors/pid" && [ "$now" != "$pid" ]
}

await_everyone 0
claim=$(st message claims)
has "$claim" "$job"$'\tboxed\tattempt 1'
started=$SECONDS
for ((restart = 1; restart <= restarts; restart++)); do
  read -r pid <.st/pid
  if [ "$way" = kill ]; then kill -KILL "$pid"; else st mount --upgrade >/dev/null; fi
  eventually is_replaced
  await_everyone $restart
  nap $((RANDOM % 100))
done
took=$((SECONDS - started))

is_over() {
  [ ! -e "/proc/$1" ]
}
touch "$notes/stop"
for worker in "${workers[@]}"; do
  eventually is_over "$worker"
  wait "$worker"
done
eventually test -e "$notes/sandbox-is-whole"
eventually sh -c '[ -z "$(ls bob/inbox)" ]'
kill $archiver

# The claim is as it was, and it is the session that holds it.
same "$(st message claims)" "$claim"
fails 'denied' mv "@rival/jobs/inbox/$job" @rival/jobs/archive/
disown $sandbox
kill -KILL $sandbox
same "$(timeout 60 cat @rival/.st/claim/jobs)" "$job"
has "$(cat .st/me)" carol

for reader in "${readers[@]}"; do is_blocked "$reader"; done
echo 'at last' >@alice/late/inbox/note.md
echo 'an answer' >"@carol/carol/inbox/re-$question"
echo 'some work' >@alice/idle/inbox/note.md
for reader in "${readers[@]}"; do
  eventually is_over "$reader"
  wait "$reader"
done
same "$(cat "$notes/read.0")" "$(ls late/inbox)"
has "$(cat "$notes/read.1")" 'an answer'
has "$(cat "$notes/read.2")" 'some work'

[ "$way" = upgrade ] || has "$(st doctor)" "crashes so far: $restarts,"

echo "$restarts ${way}s in $took s"
find "$root"/{bob,erin}/{inbox,archive} .st/undelivered/ -type f >"$notes/files"
awk -v way="$way" -v notes="$notes" -v task="$root/alice/tasks/lines.md" -f "$here/audit.awk" "$notes/files"
same "$(count .st/drafts)" 0
cd
st check
if [ "$way" = upgrade ]; then
  same "$(cat "$notes"/errors/*)" ''
else
  sed 's/.*: //' "$notes"/errors/* | sort | uniq -c
  # A scratch file that was set aside is no longer there for its `mv`, and the new daemon knows no old draft.
  expected='Input/output error$|Stale file handle$|Cannot allocate memory$|^mv: .*/\.draft\..*No such file or directory$'
  same "$(grep -Ehv "$expected" "$notes"/errors/* || true)" ''
fi
rm -r "$notes"
