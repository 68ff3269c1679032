//! Shell scripts that run as root of a user and mount namespace of their own.

use crate::support::{PATIENCE, Run, Sandbox};

const PRELUDE: &str = r#"
set -eE -o pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
trap 'kill -KILL $(jobs -p) 2>/dev/null || true' EXIT
export ST_AGENT=alice

eventually() { local end=$((SECONDS + 40)); until eval "$1"; do [ $SECONDS -lt $end ] || { echo "never: $1" >&2; exit 1; }; sleep 0.02; done; }
same() { [ "$1" = "$2" ] || { echo "expected '$2', got '$1'" >&2; exit 1; }; }
count() { ls -A "$1" | wc -l; }

# refused PHRASE COMMAND: the command fails, and says the phrase.
refused() {
  local said
  if said=$(bash -c "$2" 2>&1 >/dev/null); then echo "not refused: $2" >&2; exit 1; fi
  [[ $said == *"$1"* ]] || { echo "$2 said: $said" >&2; exit 1; }
}

# start_mount [WRAPPER...]: mounts at ~/st, and sets $keeper and $daemon.
start_mount() {
  exec {said}< <(exec "$@" st mount --foreground --as alice)
  keeper=$!
  trap 'kill -KILL $keeper $(cat /proc/$keeper/task/$keeper/children 2>/dev/null) $(jobs -p) 2>/dev/null || true' EXIT
  read -r -u "$said"
  daemon=$(cat ~/st/.st/pid)
}

# A new message is delivered and can be read.
mail_flows() {
  local text="flowing $RANDOM$RANDOM"
  echo "$text" > st/carol/inbox/note.md
  # A listing alone waits 50 ms at most, which a busy machine can miss.
  sync st/carol/inbox
  grep -rq "$text" st/unread/carol
  grep -rq "$text" "$ST_ROOT/carol/inbox"
}
"#;

pub fn sandbox() -> Sandbox {
    Sandbox::with_agents(&["alice", "bob", "carol"])
}

/// Whatever the script mounts ends with it.
#[track_caller]
pub fn passes(sandbox: &Sandbox, script: &str) {
    let file = sandbox.path().join("script");
    std::fs::write(&file, format!("{PRELUDE}{script}")).unwrap();
    let running = sandbox.command("unshare").args(["--map-root-user", "--mount", "bash"]).arg(file).start();
    // A script is many commands, and some read 100,000 files.
    let ran = running.wait_at_most(PATIENCE * 5);
    assert!(ran.status.success() && !ran.stderr.contains("panicked"), "{ran}");
}
