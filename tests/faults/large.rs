//! A message of 60 MiB, where every command has 128 MiB of address space.

use crate::script::{passes, sandbox};

const CAPPED: &str = r#"
    export ST_FSYNC=0
    { head -c 60M < <(yes 'a line of a long log, and then another'); echo needle; } > log
    st() (ulimit -v $((128 * 1024)); exec st "$@")
    holds_the_log() { tail -c "$(stat -c %s log)" "$1" | cmp - log; }
"#;

#[test]
fn it_is_sent_read_answered_and_trimmed() {
    let script = r#"
        id=$(st message send bob < log)
        st message read bob "$id" | cmp - log
        same "$(st message search needle | cut -f1)" "$id"
        reply=$(cat log | ST_AGENT=bob st message reply "$id" - --attach log)
        cmp "$ST_ROOT/alice/inbox/${reply%.md}.log" log
        st wait --reply-to "$id" > answer
        holds_the_log answer
        same "$(st message thread "$id" | wc -l)" 2
        same "$(st message claim bob)" "$id"
        st message archive bob "$id"
        same "$(st message archive trim bob --keep-last 0 --everywhere)" "$id"

        task=$(st task new read --from-message "$reply")
        st task done "$task"
        holds_the_log "$ST_ROOT/alice/tasks/$task"
        for verb in "journal new -" "context write" "resource add a://b --body-stdin"; do st $verb < log; done
        for note in "$ST_ROOT"/alice/{journal,context,resources}/*; do holds_the_log "$note"; done
        rm "$ST_ROOT/alice/context/now.md"
        st inbox; st overview; st hooks run start; st tasks
        st message next | cmp - log

        head -c -1 log | st message send bob,carol --group -
        for copy in "$ST_ROOT"/{bob,carol}/inbox/*; do holds_the_log "$copy"; done
        same "$(ls -A "$ST_ROOT" | xargs)" "alice bob carol"
    "#;
    passes(&sandbox(), &[CAPPED, script].concat());
}

#[test]
fn it_is_sent_through_a_mount_with_or_without_a_temporary_folder() {
    let script = r#"
        start_mount
        plain=$ST_ROOT
        export -f st
        through_desk() {
          unshare --mount bash -ec 'mount -t tmpfs none "$ST_ROOT"; ST_ROOT=~/st/@alice st message send "$@"' - "$@"
        }
        through_desk bob,carol --group --attach log < log
        head -c 2M log | TMPDIR=/absent through_desk alice
        sync st/{alice,bob,carol}/inbox
        same "$(ls "$plain"/{bob,carol}/inbox/* | wc -l)" 4
        for copy in "$plain"/{bob,carol}/inbox/*; do holds_the_log "$copy"; done
        st message next | cmp -n 2M - log
    "#;
    passes(&sandbox(), &[CAPPED, script].concat());
}

#[test]
fn one_past_the_limit_is_refused_and_leaves_nothing() {
    let script = r#"
        export -f st
        refused "64 MiB" 'yes | st message send dave -'
        refused "64 MiB" 'head -c 64M /dev/zero | st message send dave'
        same "$(ls -A "$ST_ROOT" | xargs)" "alice bob carol"
    "#;
    passes(&sandbox(), &[CAPPED, script].concat());
}
