//! A machine that is out of something, or changes under the mount.

use crate::script::{passes, sandbox};

const SMALL_ROOT: &str = r#"
    mount -t tmpfs -o size=1m tmpfs "$ST_ROOT"
    mkdir -p "$ST_ROOT"/{alice,bob,carol}/{inbox,archive}
    old=$(st message send bob old)
    st status --set busy
"#;

#[test]
fn a_full_disk_is_a_clear_error_and_loses_nothing() {
    let script = r#"
        start_mount
        exec {draft}> st/bob/inbox/note.md
        echo kept >&$draft
        refused "No space left" 'cat /dev/zero > "$ST_ROOT/filler"'
        before=$(find "$ST_ROOT")
        refused "free some space" 'st message send bob hello'
        refused "No space left" 'echo away > st/alice/status'
        refused "No space left" 'echo hello > st/bob/inbox/other.md'
        exec {draft}>&-
        eventually 'grep -rq kept st/.st/undelivered'
        eventually 'grep -q "No space left" st/.st/why'
        same "$(find "$ST_ROOT")" "$before"
        same "$(cat st/alice/status)" busy
        same "$(ls st/bob/inbox)" "$old"

        # Making room needs none.
        mv "st/bob/inbox/$old" st/bob/archive/
        st message archive trim bob --keep-last 0
        eval "$(tail -n 1 st/.st/why)"
        eventually 'grep -rq kept "$ST_ROOT/bob/inbox"'
    "#;
    passes(&sandbox(), &[SMALL_ROOT, script].concat());
}

#[test]
fn a_read_only_disk_is_a_clear_error_and_still_reads() {
    let script = r#"
        twin=$(st message send bob twin)
        cp "$ST_ROOT/bob/inbox/$twin" "$ST_ROOT/bob/archive/"
        mount -o remount,ro "$ST_ROOT"
        start_mount
        refused "remount that filesystem read-write" 'st message send bob hello'
        refused "Read-only file system" "st message archive bob $old"
        refused "Read-only file system" "mv st/bob/inbox/$old st/bob/archive/"
        refused "Read-only file system" 'echo away > st/alice/status'
        refused "Read-only file system" 'echo hello > st/bob/inbox/note.md'
        same "$(ls st/bob/inbox)" "$old"
        same "$(st message ls bob)" "$old"
        grep -q old "st/bob/inbox/$old"
        mount -o remount,rw "$ST_ROOT"
        mail_flows
    "#;
    passes(&sandbox(), &[SMALL_ROOT, script].concat());
}

#[test]
fn a_spool_on_another_filesystem_delivers_and_a_full_one_fails_the_write() {
    let script = r#"
        export XDG_STATE_HOME=$HOME/state
        mkdir state
        mount -t tmpfs -o size=4m tmpfs state
        start_mount
        head -c 3000000 /dev/urandom > large
        name=$(cat st/.st/new-id).bin
        cp large "st/bob/inbox/$name"
        sync st/bob/inbox
        cmp large "$ST_ROOT/bob/inbox/$name"

        refused "No space left" 'cat large large > st/bob/inbox/note.md'
        eventually '[ "$(count st/.st/undelivered)" = 1 ]'
        refused "No space left" 'cat /dev/zero > state/filler'
        refused "No space left" 'cat large > st/bob/inbox/note.md'
        sync st/bob/inbox
        refused "not permitted" "rm st/bob/inbox/$name"
        grep -q no-delete st/.st/why
        same "$(ls -A "$ST_ROOT/bob/inbox")" "$name"
        rm state/filler st/.st/undelivered/*
        mail_flows
    "#;
    passes(&sandbox(), script);
}

#[test]
fn with_few_descriptors_an_open_is_refused_and_what_was_accepted_is_delivered() {
    let script = r#"
        start_mount prlimit --nofile=112
        for n in $(seq 150); do echo "burst $n" > st/bob/inbox/note.md; done
        sync st/bob/inbox
        same "$(count "$ST_ROOT/bob/inbox")" 150

        exec {first}> st/carol/inbox/first.md
        echo first >&$first
        drafts=() readers=()
        while { exec {draft}> "st/alice/inbox/${#drafts[@]}.md"; } 2> said; do echo held >&$draft; drafts+=("$draft"); done
        # One author's drafts get only a share of the descriptors.
        grep -q "No space left" said
        grep -q "(limit)" st/.st/why
        for file in st/bob/inbox/*; do { exec {reader}< "$file"; } 2> said || break; readers+=("$reader"); done
        grep -q "Too many open files" said
        exec {first}>&-
        eventually '[ "$(count "$ST_ROOT/carol/inbox")" = 1 ]'

        for descriptor in "${drafts[@]}" "${readers[@]}"; do exec {descriptor}>&-; done
        sync st/alice/inbox
        same "$(count "$ST_ROOT/alice/inbox")" "${#drafts[@]}"
        same "$(count st/.st/undelivered)" 0
        mail_flows

        refused "ulimit -n" 'prlimit --nofile=4 st message send bob hello'
        same "$(count "$ST_ROOT/bob/inbox")" 150
    "#;
    passes(&sandbox(), script);
}

const WARM_CACHES: &str = r#"
    gone=$(st message send bob gone)
    mkdir "$ST_ROOT/alice/tasks"
    echo before > "$ST_ROOT/alice/tasks/task.md"
    ls -lR st > /dev/null
    cat st/alice/tasks/task.md "st/bob/inbox/$gone" st/members/* > /dev/null
"#;
const CHANGE_FROM_BELOW: &str = r#"
    rm "$ST_ROOT/bob/inbox/$gone"
    echo "after that" > "$ST_ROOT/alice/tasks/task.md"
    new=$(st message send bob new)
    far=$(st message send dave far)
"#;
const ALL_SHOWS: &str = r#"
    same "$(ls st/bob/inbox)" "$new"
    same "$(ls st/unread/dave)" "$far"
    eventually '[ "$(ls st/by-thread | xargs)" = "${new%.md} ${far%.md}" ]'
    eventually '[ "$(cat st/alice/tasks/task.md)" = "after that" ] && [ ! -e "st/bob/inbox/$gone" ]'
    cat st/.st/wait/alice > woken &
    waiter=$!
    wake=$(st message send alice wake)
    wait $waiter
    same "$(cat woken)" "$wake"
    mail_flows
"#;

#[test]
fn changes_show_after_the_watcher_overflows() {
    let flood = r#"
        kill -STOP $daemon
        touch "$ST_ROOT"/alice/{a,b}
        for ((n = $(cat /proc/sys/fs/inotify/max_queued_events) / 2; n >= 0; n--)); do
          : >> "$ST_ROOT/alice/a" >> "$ST_ROOT/alice/b"
        done
    "#;
    passes(
        &sandbox(),
        &["start_mount", WARM_CACHES, flood, CHANGE_FROM_BELOW, "kill -CONT $daemon", ALL_SHOWS].concat(),
    );
}

#[test]
fn changes_show_with_no_watches_to_be_had() {
    for (call, error) in [("inotify_add_watch", "ENOSPC"), ("inotify_init1", "EMFILE")] {
        let start =
            format!("start_mount strace -f --seccomp-bpf -o trace --trace={call} --inject={call}:error={error}");
        passes(&sandbox(), &[&start, WARM_CACHES, CHANGE_FROM_BELOW, ALL_SHOWS, "grep -q INJECTED trace"].concat());
    }
}

#[test]
fn the_mount_follows_a_root_that_is_replaced() {
    let replace = r#"
        cp -a "$ST_ROOT" copy
        mv "$ST_ROOT" former
        mv copy "$ST_ROOT"
    "#;
    let script =
        ["start_mount", WARM_CACHES, replace, CHANGE_FROM_BELOW, ALL_SHOWS, r#"same "$(count former/carol/inbox)" 0"#];
    passes(&sandbox(), &script.concat());
}

#[test]
fn a_draft_outlives_a_root_that_is_deleted() {
    let script = r#"
        exec {draft}> st/bob/inbox/note.md
        echo survivor >&$draft
        rm -r "$ST_ROOT"
        eventually '[ ! -e st/bob ]'
        same "$(ls st/by-thread st/members st/unread | grep -cv -e : -e '^$')" 0
        refused "No such file" 'echo hello > st/bob/inbox/other.md'
        exec {draft}>&-
        eventually 'grep -rqs survivor st/bob/inbox'
        mkdir st/carol
        mail_flows
    "#;
    passes(&sandbox(), &["start_mount", WARM_CACHES, script].concat());
}

#[test]
fn messages_stay_in_order_when_the_clock_steps_back() {
    let script = r#"
        echo +0 > offset
        start_mount env "LD_PRELOAD=$(faketime -m -f +0 printenv LD_PRELOAD)" FAKETIME_TIMESTAMP_FILE="$HOME/offset" \
          FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1
        mkdir st/alice/journal
        say() { echo "$1" | tee st/bob/inbox/note.md > st/alice/journal/note.md; }
        say 1
        echo busy > st/alice/status
        echo -2d > next && mv next offset
        say 2
        say 3
        sync st/bob/inbox st/alice/journal
        same "$(tail -qn 1 st/bob/inbox/* | xargs)" "1 2 3"
        same "$(tail -qn 1 st/alice/journal/* | xargs)" "1 2 3"
        grep -q busy st/members/alice
        cat st/overview > /dev/null

        # The daemon does believe that it is two days ago.
        refused "not permitted" 'rm st/bob/inbox/*'
        [ "$(grep no-delete st/.st/violations.jsonl | grep -om 1 '[0-9]\{10\}' | sed -n 1p)" -lt $((EPOCHSECONDS - 86400)) ]
    "#;
    passes(&sandbox(), script);
}

#[test]
fn every_send_arrives_from_other_pid_namespaces() {
    let script = r#"
        writers=()
        for writer in 1 2 3 4; do
          $apart bash -ec "for n in \$(seq 50); do echo $writer-\$n > st/bob/inbox/msg.md; done" &
          writers+=($!)
        done
        for writer in "${writers[@]}"; do wait "$writer"; done
        sync st/bob/inbox
        same "$(tail -qn 1 "$ST_ROOT"/bob/inbox/* | sort)" "$(printf '%s\n' {1..4}-{1..50} | sort)"
        same "$(grep -l "^from: alice" "$ST_ROOT"/bob/inbox/* | wc -l)" 200
    "#;
    // The daemon sees those in a namespace below its own, and has only pid 0 for those outside it.
    passes(&sandbox(), &["start_mount; apart='unshare --pid --fork'", script].concat());
    passes(&sandbox(), &["start_mount unshare --pid --fork --kill-child; apart=", script].concat());
}

#[test]
fn a_stopped_writer_holds_up_nobody() {
    let script = r#"
        start_mount
        hold() {
          bash -c 'exec > st/carol/inbox/note.md; echo "first half"; /bin/true; kill -STOP $$; echo "second half"' &
          writer=$!
          eventually 'grep -q stopped /proc/$writer/status'
        }
        hold
        mail_flows
        same "$(st message ls carol | wc -l)" 1
        kill -CONT $writer
        eventually 'grep -rqs "second half" st/carol/inbox'

        hold
        kill -TERM $keeper
        wait $keeper
        start_mount
        same "$(cat st/.st/undelivered/*)" "first half"
        same "$(count st/carol/inbox)" 2
    "#;
    passes(&sandbox(), script);
}

#[test]
fn a_stopped_daemon_holds_up_no_command_on_the_plain_tree() {
    let script = r#"
        start_mount
        kill -STOP $daemon
        name=$(st message send bob hello)
        same "$(st message ls bob)" "$name"
        st message thread bob "$name" | grep "$name"
        kill -CONT $daemon
        mail_flows
    "#;
    passes(&sandbox(), script);
}
