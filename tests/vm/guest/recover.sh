# shellcheck shell=bash source-path=SCRIPTDIR
# Starts the mount on a disk as a cut left it, audits the tree, and packs its mail. usage: recover.sh WAY CUT
. "${0%/*}/checks.sh"
way=$1 disk=/share/$1.$2
export ST_ROOT=/mnt/$way/tree XDG_STATE_HOME=/mnt/$way/state ST_MOUNT=~/$way

sudo mount -o loop "$disk" "/mnt/$way"
trap '(cd "$ST_ROOT" && tar -cf "$disk.tar" {bob,carol}/{inbox,archive}); sudo umount "/mnt/$way"' EXIT
st mount
st unmount
st check
