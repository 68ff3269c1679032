# shellcheck shell=bash source-path=SCRIPTDIR
# The manual's manager and workers, one of whom is killed on the way.
. "${0%/*}/checks.sh"
set -m

st run --as w1 -- sh /share/worker.sh </dev/null &
doomed=$!
st run --as w2 -- sh /share/worker.sh </dev/null &
seq -f job%g 20 | st run --as manager -- sh /share/manager.sh >~/answers &
eventually grep -rqs 'from: w1' ~/st/manager
kill -KILL -- -$doomed
wait $!
same "$(cat ~/answers)" "$(seq -f JOB%g 20)"
st unmount
wait
st check
