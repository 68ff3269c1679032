# shellcheck shell=bash source-path=SCRIPTDIR
# A desk, a claim, a lock and a session: by hand, from a sandbox, and across a killed daemon and a killed keeper.
. "${0%/*}/checks.sh"
mount_team
mkdir jobs

cd @alice
printf -- '---\npriority: high\n---\nship it?\n' >bob,carol/inbox/note.md
cp /etc/hostname ~/fix.diff
cp ~/fix.diff bob/inbox/
id=$(head -n 1 ../@bob/INBOX | cut -f 1)
has "$(cat ../@bob/INBOX)" $'alice\t!\tship it?'
has "$(cat ../@bob/INBOX)" $'+1\tfix.diff'
cat ".st/reply/$id" >~/answer &
echo yes >"../@bob/bob/inbox/re-all-$id"
wait $!
has "$(cat ~/answer)" 'from: bob'
same "$(count carol/inbox)" 2
has "$(cat .st/search/ship)" "$id"
fails 'not permitted' mkdir bbo
has "$(cat .st/why)" bob

# Mail that is archived from below while it is open.
exec 3<"bob/inbox/$id"
st message archive bob "$id"
same "$(cat ".st/done/$id")" "bob/archive/$id"
eventually env test ! -e "bob/inbox/$id" 3<&-
has "$(cat <&3)" 'ship it?'
exec 3<&-

echo work >jobs/inbox/job.md
job=$(cat ../@bob/.st/claim/jobs)
mkdir .st/locks/deploy
fails 'File exists' mkdir ../@bob/.st/locks/deploy
pid=$(cat ../.st/pid)
kill -KILL "$pid"
eventually sh -c "grep -qsvx $pid ../.st/pid"
has "$(cat .st/locks/deploy/holder)" alice
has "$(st doctor)" 'crashes so far: 1,'
kill -KILL "$(keeper)"
cd
eventually sh -c '! cat st/.st/pid 2>&-'
fails 'is dead' st doctor
st mount
cd ~/st/@carol
has "$(cat .st/locks/deploy/holder)" alice
fails 'denied' mv "jobs/inbox/$job" jobs/archive/
rm "../@bob/.st/claims/jobs/$job"

# A killed session gives its job back.
# shellcheck disable=SC2016
st run --as dave -- sh -c 'cat "$ST_DESK/.st/claim/jobs" >~/taken; echo $$ >~/worker; exec sleep 600' &
eventually test -s ~/worker
same "$(cat ~/taken)" "$job"
kill -KILL $! "$(cat ~/worker)"
same "$(cat .st/claim/jobs)" "$job"
eventually grep -q offline dave/status
mv "jobs/inbox/$job" jobs/archive/
has "$(cat ../@alice/SENT)" $'jobs\tarchived'

# A sandbox that has only a desk.
cd
sandbox=(bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /home --bind ~/st/@bob /mnt --chdir /mnt)
"${sandbox[@]}" sh -ec 'echo boxed >carol/inbox/note.md; export ST_ROOT=/mnt; st message send carol -m boxed; st lock add box'
same "$(grep -l boxed st/carol/inbox/* | xargs grep -c 'from: bob' | grep -c ':1$')" 2
has "$(st lock ls)" bob
st check
