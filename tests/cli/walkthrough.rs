//! A day's work, played once through the command line and once through the mount.
#![cfg(mount)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use smalltalk_store::MessageId;

use crate::support::{Run, Sandbox, snapshot};
use crate::{A, pair};

/// Who acts, with `st`, and with the shell alone. Both ways must print the same.
const SCENES: &[(&str, &str, &str)] = &[
    // Everyone arrives.
    ("alice", "st status --set available >/dev/null", "mkdir alice; echo available >alice/status"),
    ("bob", "st status --set busy >/dev/null", "mkdir bob; echo busy >bob/status"),
    ("carol", "st message ls; echo 'Carol C.' >carol/name", "mkdir carol; echo 'Carol C.' >carol/name"),
    ("carol", "st members", "cut -f1,2,4 members/*"),
    // A question, and its answer.
    (
        "alice",
        "echo 'Keep the old index?' | st message send carol --subject 'search: reindex?' >/dev/null",
        r#"printf -- '---\nsubject: "search: reindex?"\n---\nKeep the old index?\n' >carol/inbox/question.md"#,
    ),
    ("carol", "st message read $(st message ls)", "tail -n 1 carol/inbox/*"),
    (
        "carol",
        "m=$(st message ls); st message reply $m -m 'Drop it.' >/dev/null; st message archive $m",
        "m=$(ls carol/inbox); echo 'Drop it.' >alice/inbox/re-$m; mv carol/inbox/$m carol/archive/",
    ),
    // The news is passed on, with an attachment.
    (
        "alice",
        "echo 'drop index' >~/plan.sql
         st message send bob 'It goes today.' --subject reindex --tags db,search --attach ~/plan.sql >/dev/null",
        r"printf -- '---\nsubject: reindex\ntags: [db, search]\n---\nIt goes today.\n' >bob/inbox/news.md
          m=$(cat .st/last); echo 'drop index' >${m%.md}.plan.sql",
    ),
    ("alice", "st message archive --all; st status bob", "mv alice/inbox/* alice/archive/; cat bob/status"),
    // It becomes a task, which is done, written up and reported.
    (
        "bob",
        "st status --set available >/dev/null
         st task status $(st task new 'Drop the index' --priority high --from-message $(st message ls)) doing >/dev/null",
        r#"echo available >bob/status; mkdir bob/tasks
          printf -- '---\nstatus: doing\npriority: high\n---\n# Drop the index\n\n%s\n' \
            "$(tail -n 1 bob/inbox/*.md)" >bob/tasks/1780000000000-drop-the-index.md"#,
    ),
    ("alice", "st tasks --status doing | cut -f1", "ls tasks/doing | cut -d. -f1"),
    (
        "bob",
        "st task done $(st task ls | cut -f1) >/dev/null; st journal new 'Index dropped.' >/dev/null
         st resource add https://example.com/pull/9 >/dev/null; echo 'Idle.' | st context write >/dev/null",
        "sed -i s/doing/done/ bob/tasks/*; mkdir bob/journal bob/resources bob/context
         echo 'Index dropped.' >bob/journal/index-dropped.md
         echo https://example.com/pull/9 >bob/resources/pull.md; echo 'Idle.' >bob/context/now.md",
    ),
    (
        "bob",
        "m=$(st message ls); st message reply $m Done. >/dev/null; st message archive $m --with-attachments",
        "m=$(ls unread/bob); echo Done. >alice/inbox/re-$m; mv bob/inbox/${m%.md}.* bob/archive/",
    ),
    ("carol", "st journal tail bob | tail -n 1", "cat bob/journal/*"),
    // A broadcast, one worker's claim on it, and a look back.
    (
        "carol",
        "st message send alice,bob 'Any news?' >/dev/null",
        "for to in alice bob; do echo 'Any news?' >$to/inbox/check.md; done",
    ),
    ("bob", "st message next", "m=$(ls bob/inbox); mv bob/inbox/$m bob/archive/; tail -n 1 bob/archive/$m"),
    ("carol", "st message thread carol/archive/* | wc -l", "ls by-thread/$(ls carol/archive)/*.md | wc -l"),
    ("carol", "st message sent | wc -l; st message ls alice --count", "ls .st/sent/carol | wc -l; ls unread/alice | wc -l"),
];

fn play(sandbox: &Sandbox, folder: &Path, agent: &str, script: &str) -> String {
    sandbox.bash(script).current_dir(folder).env("ST_AGENT", agent).run().ok()
}

/// The tree, with each id replaced by its rank and each other time taken out.
fn without_ids(root: &Path) -> BTreeMap<String, Option<String>> {
    let tree = snapshot(root);
    let names: BTreeSet<_> = tree.keys().map(|path| path.file_name().unwrap().to_str().unwrap()).collect();
    let ids: Vec<_> = names.iter().filter_map(|name| MessageId::parse(name.strip_suffix(".md")?)).collect();
    let times: Vec<_> = names.iter().filter_map(|name| name.get(..13)?.parse::<u64>().ok()).collect();
    let clean = |text: &str| {
        let ranked = ids.iter().enumerate().map(|(rank, id)| (id.to_string(), format!("id{rank}")));
        let dated = times.iter().map(|time| (time.to_string(), "time".into()));
        ranked.chain(dated).fold(text.to_owned(), |text, (old, new)| text.replace(&old, &new))
    };
    let text = |bytes: &Vec<u8>| clean(str::from_utf8(bytes).unwrap());
    tree.iter().map(|(path, bytes)| (clean(path.to_str().unwrap()), bytes.as_ref().map(text))).collect()
}

#[test]
fn the_command_line_and_the_mount_leave_the_same_tree() {
    let (plain, mounted) = (Sandbox::new(), Sandbox::new());
    let mount = mounted.mount(&[]);
    for (agent, with_st, with_shell) in SCENES {
        let printed = play(&mounted, &mount.path, agent, &format!("{with_shell}\nsync */inbox"));
        assert_eq!(play(&plain, &plain.root, agent, with_st), printed, "{with_st}");
    }
    let tree = without_ids(&plain.root);
    assert_eq!(tree, without_ids(&mounted.root));
    assert_eq!(tree.values().flatten().count(), 14, "{tree:#?}");
}

#[test]
fn a_path_in_any_view_of_the_mount_names_a_message() {
    let sandbox = pair();
    sandbox.put("bob/inbox", A, "from: alice");
    let mount = sandbox.mount(&[]);
    for folder in ["bob/inbox", "unread/bob", "by-thread/*", ".st/sent/alice"] {
        assert_eq!(play(&sandbox, &mount.path, "alice", &format!("st message read {folder}/{A}")), "text\n");
    }
    play(&sandbox, &mount.path, "alice", &format!("ST_ROOT=$PWD st message archive by-thread/*/{A}"));
    assert_eq!(sandbox.names("bob/archive"), [A]);
}
