//! Whatever writes the file, one file is one whole message.

use std::collections::BTreeSet;

use crate::support::{Run, eventually};
use crate::{Scene, message};

const CLAUDE_CODE: &str = "const fs = require('fs'), name = 'bob/inbox/x.md', temporary = name + '.tmp.12.ab';
    const fd = fs.openSync(temporary, 'w');
    fs.writeSync(fd, 'one\\ntwo\\n'); fs.fchmodSync(fd, 0o644); fs.fsyncSync(fd); fs.closeSync(fd);
    fs.renameSync(temporary, name);
    if (fs.statSync(name).size !== 8 || fs.readFileSync(name, 'utf8') !== 'one\\ntwo\\n') process.exit(1);";

#[test]
fn each_kind_of_writer_sends_exactly_one_whole_message() {
    let scene = Scene::new();
    let group = "{ echo one; ls >/dev/null; /bin/echo two; } > bob/inbox/x.md";
    let scripts = [
        "printf 'one\\ntwo\\n' > bob/inbox/x.md",
        "cat > bob/inbox/x.md <<END\none\ntwo\nEND",
        group,
        &format!("dash -c '{group}'"),
        &format!("zsh -fc '{group}'"),
        "tee bob/inbox/x.md < ~/text",
        "tee /dev/stdout < ~/text > bob/inbox/x.md",
        "cp ~/text bob/inbox/x.md",
        "cp -p ~/text bob/inbox/x.md",
        "cp -a ~/text bob/inbox/X.MD",
        "install -m 600 ~/text bob/inbox/x.md",
        "cp ~/text ~/moved.md; mv ~/moved.md bob/inbox/",
        "rsync -a ~/text bob/inbox/x.md",
        "dd if=~/text of=bob/inbox/x.md bs=1 conv=fsync",
        "cat ~/text > bob/inbox/.draft && mv bob/inbox/.draft bob/inbox/x.md",
        "touch bob/inbox/late.md; cat ~/text >> bob/inbox/late.md",
        "python3 -c 'import pathlib; pathlib.Path(\"bob/inbox/x.md\").write_text(\"one\\ntwo\\n\")'",
        "node -e 'require(\"fs\").writeFileSync(\"bob/inbox/x.md\", \"one\\ntwo\\n\")'",
        "node -e \"$CLAUDE_CODE\"",
    ];
    std::fs::write(scene.home.join("text"), "one\ntwo\n").unwrap();
    for (sent, script) in scripts.into_iter().enumerate() {
        // Twice, because the second time meets whatever the first left behind.
        for round in 1..=2 {
            let script = script.replace("late.md", &format!("late-{round}.md"));
            let listed =
                scene.shell("alice", &format!("{script}\nls bob/inbox >&2")).env("CLAUDE_CODE", CLAUDE_CODE).run();
            listed.ok();
            assert_eq!(listed.stderr.matches(".md\n").count(), 2 * sent + round, "{script}");
        }
        assert_eq!(scene.texts("bob/inbox"), vec![message("alice", "one\ntwo"); 2 * sent + 2], "{script}");
    }
    assert_eq!((scene.set_aside(), scene.rules()), (vec![], vec![]));
}

#[test]
fn an_editor_saves_as_often_as_it_likes_and_quitting_sends_once() {
    let vim = (
        "vim -u NONE -N -c 'set backupskip= writebackup'",
        ["ione", "Escape", ":w", "Enter"],
        ["otwo", "Escape", ":w", "Enter"],
        [":q", "Enter"],
    );
    let nano = (
        "nano --ignorercfiles --locking",
        ["one", "C-o", "Enter", "End"],
        ["Enter", "two", "C-o", "Enter"],
        ["C-x", ""],
    );
    for (editor, first_save, second_save, quit) in [vim, nano] {
        let scene = Scene::new();
        let socket = scene.home.join("tmux");
        let tmux =
            |words: &[&str]| scene.command("tmux").env("ST_AGENT", "alice").arg("-S").arg(&socket).args(words).run();
        let draft = || scene.shell("alice", "cat bob/inbox/x.md").run().stdout;
        tmux(&["new-session", "-d", &format!("timeout --foreground 60 {editor} ~/st/bob/inbox/x.md")]).ok();
        eventually("the editor has taken its lock", || {
            scene.shell("alice", "test -s bob/inbox/.x.md.swp").run().status.success()
        });
        for (keys, saved) in [(first_save, "one\n"), (second_save, "one\ntwo\n")] {
            tmux(&[&["send-keys"], &keys[..]].concat()).ok();
            eventually("the editor has saved", || draft() == saved);
            assert_eq!(scene.texts("bob/inbox"), [""; 0], "{editor}");
        }
        tmux(&[&["send-keys"], &quit[..]].concat());
        eventually("the editor has quit", || !tmux(&["has-session"]).status.success());
        eventually("the message is sent", || !scene.alice("ls bob/inbox").is_empty());
        assert_eq!(scene.texts("bob/inbox"), [message("alice", "one\ntwo")], "{editor}");
        assert_eq!((scene.set_aside(), scene.rules()), (vec![], vec![]), "{editor}");
    }
}

#[test]
fn eight_processes_writing_one_name_500_times_deliver_4000_messages() {
    let scene = Scene::new();
    let listed = scene.alice(
        "for writer in {1..8}; do (for n in {1..500}; do echo $writer.$n > bob/inbox/msg.md; done) & pids+=($!); done
         for pid in ${pids[@]}; do wait $pid; done
         ls bob/inbox | wc -l",
    );
    let expected = (1..=8).flat_map(|writer| (1..=500).map(move |n| message("alice", &format!("{writer}.{n}"))));
    assert_eq!(listed, "4000\n");
    assert_eq!(scene.texts("bob/inbox").into_iter().collect::<BTreeSet<_>>(), expected.collect());
}

#[test]
fn threads_of_one_process_writing_one_name_each_send_their_own() {
    let scene = Scene::new();
    scene.alice(
        "node -e 'for (let n = 0; n < 200; n++) require(\"fs\").promises.writeFile(\"bob/inbox/x.md\", n + \"\\n\")'",
    );
    let mut expected: Vec<_> = (0..200).map(|n| message("alice", &n.to_string())).collect();
    let mut texts = scene.texts("bob/inbox");
    texts.sort();
    expected.sort();
    assert_eq!(texts, expected);
}

#[test]
fn one_senders_messages_list_in_the_order_sent() {
    let scene = Scene::new();
    scene.alice("for n in {1..100}; do echo $n > bob/inbox/x.md; done");
    assert_eq!(scene.texts("bob/inbox"), (1..=100).map(|n| message("alice", &n.to_string())).collect::<Vec<_>>());
}

#[test]
fn st_on_the_plain_tree_sees_a_message_as_soon_as_it_is_closed() {
    let scene = Scene::new();
    scene.alice("for n in {1..20}; do echo $n > bob/inbox/x.md; test $(st message ls bob --count) = $n; done");
}
