# shellcheck shell=bash
# Sourced by each script that runs in the machine.
set -Eeuo pipefail
trap 'echo "line $LINENO of $0 failed: $BASH_COMMAND" >&2' ERR

# same GOT WANTED
same() {
  [ "$1" = "$2" ] || { echo "line ${BASH_LINENO[0]} of $0 got '$1', not '$2'" >&2 && exit 1; }
}

# has TEXT PHRASE
has() {
  [[ $1 == *"$2"* ]] || { echo "line ${BASH_LINENO[0]} of $0 got '$1', with no '$2'" >&2 && exit 1; }
}

# fails PHRASE COMMAND...: the command fails, and says that.
fails() {
  local said
  ! said=$(trap - ERR && "${@:2}" 2>&1) && [[ $said == *"$1"* ]] && return
  echo "line ${BASH_LINENO[0]} of $0 did not fail with '$1': $said" >&2 && exit 1
}

eventually() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    [ $SECONDS -lt $deadline ] || { echo "line ${BASH_LINENO[0]} of $0 waited in vain" >&2 && exit 1; }
    sleep 0.2
  done
}

count() {
  find "$@" -type f | wc -l
}

# The keeper of the mount at ~/st.
keeper() {
  awk '$1 == "PPid:" { print $2 }' "/proc/$(cat ~/st/.st/pid)/status"
}

# Mounts at ~/st, with three agents, and goes there.
mount_team() {
  st mount
  cd ~/st
  mkdir -p alice bob carol
  root=$(cat .st/root)
  export root
}
