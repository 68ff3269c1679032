//! What a peer could sync into the tree. The daemon and every command get 256 MiB of address space.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::script::{passes, sandbox};
use crate::support::{Sandbox, snapshot};

const CAPPED: &str = r#"
    export ST_FSYNC=0
    ulimit -v $((256 * 1024))
    start_mount
    # Every way to read the whole tree.
    survey() {
      ls -lR st
      find st/{members,tasks,overview} st/by-thread/*/transcript -type f -exec head -c 2000000 {} +
      for verb in "message ls bob --json" "message ls bob --archive" "message sent" agents overview tasks sweep; do st $verb; done
      st check || [ $? = 1 ]
    } 2>&1
    mail_flows
"#;

#[track_caller]
fn passes_capped(sandbox: &Sandbox, script: &str) {
    passes(sandbox, &[CAPPED, script, "mail_flows"].concat());
}

/// A tree beside the root, with the shape of an agent.
fn with_outside() -> Sandbox {
    let sandbox = sandbox();
    for path in ["inbox/1700000000000-secret.md", "archive/1700000000001-secret.md", "tasks/secret.md", "name"] {
        sandbox.write(format!("../home/outside/{path}"), "---\nfrom: alice\nsubject: TOPSECRET\n---\n# TOPSECRET\n");
    }
    sandbox
}

#[test]
fn symlinks_lead_nowhere() {
    let sandbox = with_outside();
    let before = snapshot(&sandbox.home.join("outside"));
    let script = r#"
        id=1700000000000-secret.md
        mkdir "$ST_ROOT"/{dave,bob/tasks}
        ln -s ~/outside "$ST_ROOT/erin"
        ln -s ~/outside/{inbox,archive,tasks,name} "$ST_ROOT/dave/"
        ln -s ~/outside/name "$ST_ROOT/alice/status"
        ln -s ~/outside/tasks "$ST_ROOT/alice/tasks"
        ln -s ~/outside/inbox/$id "$ST_ROOT/bob/inbox/"
        ln -s ~/outside/tasks/secret.md "$ST_ROOT/bob/tasks/"
        survey > seen
        grep -Rs "" st/{alice,bob,dave,erin,unread,by-thread} >> seen || true
        for agent in bob dave erin; do
          refused "" "cat st/$agent/inbox/$id"
          refused "" "st message read $agent $id"
          refused "" "mv st/$agent/inbox/$id st/$agent/archive/"
          st message archive trim $agent --keep-last 0 || true
        done
        same "$(grep -c TOPSECRET seen)" 0

        refused "symlink" 'st message send dave hello'
        refused "symlink" 'st message send erin hello'
        refused "" 'echo hello > st/alice/tasks/secret.md'
        refused "" 'ST_AGENT=bob bash -c "echo hello >> st/bob/tasks/secret.md"'
        echo hello > st/dave/inbox/note.md || true
        echo hello > st/bob/inbox/$id || true
        echo busy > st/alice/status
        sync st/{bob,dave}/inbox
    "#;
    passes_capped(&sandbox, script);
    assert_eq!(snapshot(&sandbox.home.join("outside")), before);
}

#[test]
fn a_symlink_swapped_in_for_a_folder_leads_nowhere() {
    let sandbox = with_outside();
    let before = snapshot(&sandbox.home.join("outside"));
    let swaps = [("bob", "outside"), ("bob/inbox", "outside/inbox"), ("bob/archive", "outside/archive")];
    let script = r#"
        for n in $(seq 8); do
          for copy in 1 2 3; do echo "letter $n-$copy" > st/bob/inbox/note.md && echo "letter $n-$copy" >> accepted || true; done
          st message send bob "command $n" || true
          cat st/bob/{name,inbox/*,archive/*} st/unread/bob/* st/by-thread/*/* st/members/bob || true
          st message search SECRET || true
          mv st/bob/inbox/* st/bob/archive/ || true
        done > seen 2>&1
        same "$(grep -c TOPSECRET seen)" 0
        touch finished
        eventually '[ -e settled ]'
        sync st/bob/inbox
        same "$(grep -rh ^letter "$ST_ROOT" st/.st/undelivered | sort)" "$(sort accepted)"
        eventually '[ "$(ls st/bob/inbox st/bob/archive | grep md)" = "$(ls "$ST_ROOT"/bob/{inbox,archive} | grep md)" ]'
        last=$(st message send bob last)
        eventually '[ -e "st/unread/bob/$last" ] && [ -e "st/by-thread/$last" ]'
    "#;
    let has_ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for (folder, target) in swaps.iter().cycle() {
                if sandbox.home.join("finished").exists() || has_ended.load(Ordering::SeqCst) {
                    return fs::write(sandbox.home.join("settled"), "").unwrap();
                }
                let link = sandbox.root.join(".link");
                std::os::unix::fs::symlink(sandbox.home.join(target), &link).unwrap();
                for _ in 0..2 {
                    renameat_with(CWD, &link, CWD, sandbox.root.join(folder), RenameFlags::EXCHANGE).unwrap();
                    std::thread::sleep(std::time::Duration::from_millis(5));
                }
                fs::remove_file(link).unwrap();
            }
        });
        let ran = scope.spawn(|| passes_capped(&sandbox, script)).join();
        has_ended.store(true, Ordering::SeqCst);
        ran.unwrap();
    });
    assert_eq!(snapshot(&sandbox.home.join("outside")), before);
}

#[test]
fn fifos_block_nothing() {
    let script = r#"
        real=$(st message send bob real)
        mkdir "$ST_ROOT"/alice/{tasks,context}
        mkfifo "$ST_ROOT"/{dave,alice/{status,name,tasks/task.md,context/now.md}} \
          "$ST_ROOT"/bob/{inbox/{1700000000000-abcdef.md,note.md},archive/{"$real",.trimmed-1700000000000-abcdef}}
        survey > /dev/null
        same "$(ls st/bob/inbox)" "$real"
        same "$(st message ls bob)" "$real"
        refused "No such file" 'cat st/bob/inbox/note.md'
        refused "" 'echo hello > st/alice/tasks/task.md'
        refused "" "mv st/bob/inbox/$real st/bob/archive/"
        grep -q real "st/bob/inbox/$real"
        echo kept > st/bob/inbox/1700000000000-abcdef.md
        eventually 'grep -rq kept st/.st/undelivered'
        echo busy > st/alice/status
        same "$(st status)" busy
    "#;
    passes_capped(&sandbox(), script);
}

#[test]
fn names_that_are_not_utf_8_or_255_bytes_long_are_listed_read_and_archived() {
    let script = r#"
        long() { printf "%s%$((255 - ${#1} - ${#2}))s%s" "$1" "" "$2" | tr ' ' x; }
        id=1700000000000-abcdef
        names=($'caf\xe9\xff.md' $'two\nlines.md' "$(long "" .md)" "$(long $id. "")" $id.$'\xff' $id.md)
        mkdir -p "$ST_ROOT"/{bob/tasks,$'\xff',"$(long "" "")"}/inbox
        for name in "${names[@]}"; do
          printf -- '---\nfrom: alice\nsubject: %s\n---\nodd\n' "$(long "" "")$name" | tee "$ST_ROOT/bob/tasks/$name" > "$ST_ROOT/bob/inbox/$name"
        done
        survey > /dev/null
        same "$(st message ls bob | wc -l)" 4
        same "$(grep -rlZ odd st/by-thread | tr -cd '\0' | wc -c)" 4
        for name in "${names[@]}"; do
          cmp "st/bob/inbox/$name" "$ST_ROOT/bob/inbox/$name"
          refused "not permitted" "rm $(printf %q "st/bob/inbox/$name")"
          mv "st/bob/inbox/$name" st/bob/archive/
          [ -f "$ST_ROOT/bob/archive/$name" ]
        done

        mkdir st/alice/journal
        for name in "${names[@]:0:3}"; do
          echo typed | tee "st/bob/inbox/$name" > "st/alice/journal/$name"
          bash -c 'exec > "$0"; echo cut; kill -KILL $$' "st/bob/inbox/$name" || true
        done
        eventually '[ "$(count st/bob/inbox) $(count st/alice/journal) $(count st/.st/undelivered)" = "3 3 3" ]'
        refused "too long" "echo hello > st/bob/inbox/x$(long "" .md)"
    "#;
    passes_capped(&sandbox(), script);
}

#[test]
fn a_message_of_2_gib_is_listed_read_and_archived() {
    let script = r#"
        name=1700000000000-abcdef.md
        mkdir "$ST_ROOT"/{bob,alice}/{tasks,journal,context,resources}
        for file in bob/inbox/$name {bob,alice}/{status,name,tasks/big.md,journal/1700000000000-big.md,context/now.md,resources/$name}; do
          printf -- '---\nfrom: alice\nsubject: big\n---\n' > "$ST_ROOT/$file"
          truncate -s 2G "$ST_ROOT/$file"
        done
        printf -- '---\nsubject: ' > "$ST_ROOT/bob/inbox/1700000000001-header.md"
        truncate -s 2G "$ST_ROOT/bob/inbox/1700000000001-header.md"
        survey > /dev/null
        same "$(stat -c %s st/bob/inbox/$name st/by-thread/$name/$name | xargs)" "2147483648 2147483648"
        same "$(tail -c 1000000 st/unread/bob/$name | wc -c)" 1000000
        same "$(st message read bob $name --raw | head -c 300000000 | wc -c)" 300000000
        echo answer > st/alice/inbox/re-$name
        sync st/alice/inbox
        grep -q "re: big" st/alice/inbox/*
        mv st/bob/inbox/$name st/bob/archive/
        same "$(ls "$ST_ROOT/bob/archive")" $name
    "#;
    passes_capped(&sandbox(), script);
}

#[test]
fn yaml_bombs_are_plain_text() {
    let sandbox = sandbox();
    let aliases = (1..40).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let bombs = [
        format!("a0: &a0 [lol]\n{}subject: *a39\ntags: *a39\nstatus: *a39\n", aliases.collect::<String>()),
        format!("tags: {}\n", "[".repeat(60_000)),
        format!("subject: {}\n", "{a: ".repeat(15_000)),
        format!("tags:\n{}x\n", "- ".repeat(30_000)),
    ];
    for (number, bomb) in bombs.iter().enumerate() {
        let text = format!("---\nfrom: alice\n{bomb}---\nbody\n");
        for folder in ["inbox", "tasks", "resources"] {
            sandbox.write(format!("bob/{folder}/170000000000{number}-abcdef.md"), &text);
        }
    }
    let script = r#"
        survey > /dev/null
        for file in "$ST_ROOT"/bob/inbox/*; do
          st message read bob "${file##*/}" --json | grep '"from": *"alice"' > /dev/null
          cp "$file" st/alice/inbox/note.md
          echo answer > "st/alice/inbox/re-${file##*/}"
        done
        sync st/alice/inbox
        same "$(count st/alice/inbox)" 8
        st message read bob 1700000000000-abcdef.md --json | grep '"subject": *"\*a39"'
    "#;
    passes_capped(&sandbox, script);
}

#[test]
fn a_reply_chain_100_000_deep_is_one_thread() {
    let sandbox = sandbox();
    let name = |number: u64| format!("{}-abcdef.md", 1_700_000_000_000 + number);
    for number in 1..=100_000 {
        let text = format!("---\nfrom: alice\nin-reply-to: {}\n---\n{number}\n", name(number - 1));
        fs::write(sandbox.root.join("bob/archive").join(name(number)), text).unwrap();
    }
    let script = r#"
        last=1700000100000-abcdef.md
        same "$(readlink st/by-thread/$last)" 1700000000001-abcdef
        same "$(grep -c '^## alice' st/by-thread/$last/transcript)" 100000
        same "$(st message thread bob $last | wc -l)" 100000
    "#;
    passes_capped(&sandbox, script);
}

#[test]
fn each_limit_is_refused_by_name_and_nothing_is_delivered() {
    let script = r#"
        truncate -s $((64 * 1024 * 1024 + 1)) message
        truncate -s $((16 * 1024 * 1024 * 1024 + 1)) attachment
        refused "limit of 64 MiB" 'st message send bob < message'
        refused "limit of 64 MiB" 'st message send bob < /dev/zero'
        refused "limit of 16 GiB" 'st message send bob hello --attach attachment'
        refused "limit of 64 KiB" 'st message send bob hello --subject "$(printf "%070000d" 0)"'

        refused "too large" 'cat /dev/zero > st/bob/inbox/note.md'
        grep -q "64 MiB" st/.st/violations
        refused "too large" "echo x | dd bs=1 seek=16G conv=notrunc of=st/bob/inbox/$(cat st/.st/new-id).bin"
        grep -q "16 GiB" st/.st/violations
        refused "too large" 'truncate -r message st/bob/inbox/.draft && mv st/bob/inbox/{.draft,note.md}'
        sync st/bob/inbox
        same "$(count "$ST_ROOT/bob/inbox")" 0

        printf -- '---\nfrom: carol\nsubject: %070000d\n---\nbody\n' 0 > "$ST_ROOT/bob/inbox/1700000000000-abcdef.md"
        same "$(ls st/unread/bob)" 1700000000000-abcdef.md
        [ ! -e st/.st/sent/carol/1700000000000-abcdef.md ]
    "#;
    passes_capped(&sandbox(), script);
}
