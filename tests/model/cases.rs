//! The shortest way to each fault that the model, or a reading of the code, has brought to light.

use crate::by_hand::ByHand;
use crate::reference::Mode;
use crate::run::{Answer, Subject, Time};
use crate::steps::{Call, Ending, caller};
use crate::support::{Run, Sandbox, names_in};

const ALICE: u32 = 10;
const ALICE_AGAIN: u32 = 11;
const BOB: u32 = 12;
const UNKNOWN: u32 = 13;

impl ByHand<'_> {
    fn by(&mut self, process: u32, call: Call) -> Answer {
        self.call(caller(process), &call)
    }

    /// `printf text > path`, or with `append` `>>`.
    fn print(&mut self, process: u32, path: &str, append: bool, text: &str) -> Answer {
        let mode = if append { Mode::Append } else { Mode::Truncate };
        self.by(process, Call::Open { path: path.into(), mode, descriptor: 0 })?;
        if !text.is_empty() {
            self.by(process, Call::Write(0, text.into()))?;
        }
        self.by(process, Call::Close(0))
    }

    fn rename(&mut self, process: u32, from: &str, to: &str) -> Answer {
        self.by(process, Call::Rename(from.into(), to.into()))
    }
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    for folder in ["tasks", "journal", "resources", "context"] {
        std::fs::create_dir(sandbox.root.join("alice").join(folder)).unwrap();
    }
    sandbox
}

/// The texts of the files in a folder of the plain tree, sorted.
fn texts(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let mut texts: Vec<_> = sandbox.names(folder).iter().map(|name| sandbox.read(format!("{folder}/{name}"))).collect();
    texts.sort();
    texts
}

#[test]
fn a_message_that_ends_inside_its_header_is_not_overwritten_by_the_next() {
    let sandbox = sandbox();
    let mut mount = ByHand::start(&sandbox);
    mount.print(ALICE, "bob/inbox/msg.md", false, "---\none\n").unwrap();
    mount.print(ALICE_AGAIN, "bob/inbox/msg.md", false, "---\ntwo\n").unwrap();
    mount.print(ALICE, "bob/inbox/.draft", false, "three\n").unwrap();
    mount.rename(ALICE, "bob/inbox/.draft", "bob/inbox/msg.md").unwrap();
    mount.pass(10);
    mount.settle();
    let sent = ["---\none\n", "---\ntwo\n", "three\n"].map(|text| format!("---\nfrom: alice\n---\n{text}"));
    assert_eq!(texts(&sandbox, "bob/inbox"), sent);
}

#[test]
fn an_editor_holds_back_a_draft_that_was_waiting_for_its_header_only_if_it_wrote_it() {
    for (editor, sent) in [(ALICE, &["finished\n"][..]), (ALICE_AGAIN, &["---\nsubject: hi\n", "finished\n"])] {
        let sandbox = sandbox();
        let mut mount = ByHand::start(&sandbox);
        mount.print(ALICE, "bob/inbox/msg.md", false, "---\nsubject: hi\n").unwrap();
        mount.print(editor, "bob/inbox/.msg.md.swp", false, "lock").unwrap();
        mount.pass(60);
        mount.print(editor, "bob/inbox/msg.md", false, "finished\n").unwrap();
        mount.by(editor, Call::Unlink("bob/inbox/.msg.md.swp".into())).unwrap();
        mount.settle();
        let sent: Vec<_> = sent.iter().map(|text| format!("---\nfrom: alice\n---\n{text}")).collect();
        assert_eq!(texts(&sandbox, "bob/inbox"), sent);
    }
}

#[test]
fn what_a_killed_editor_saved_is_set_aside_after_ten_minutes() {
    let sandbox = sandbox();
    let mut mount = ByHand::start(&sandbox);
    mount.print(ALICE, "bob/inbox/.msg.md.swp", false, "lock").unwrap();
    mount.print(ALICE, "bob/inbox/msg.md", false, "saved\n").unwrap();
    mount.kill(caller(ALICE));
    for (seconds, expected) in [(599, &[][..]), (1, &["saved\n"])] {
        mount.pass(seconds);
        mount.settle();
        assert_eq!(set_aside(&sandbox), expected);
    }
    assert_eq!(texts(&sandbox, "bob/inbox"), [""; 0]);
}

#[test]
fn whoever_starts_a_draft_over_is_its_author() {
    let sandbox = sandbox();
    let mut mount = ByHand::start(&sandbox);
    mount.print(ALICE, "bob/inbox/msg.md", false, "").unwrap();
    mount.print(UNKNOWN, "bob/inbox/msg.md", true, "one\n").unwrap();
    mount.print(ALICE, "bob/inbox/.draft", false, "old\n").unwrap();
    mount.print(UNKNOWN, "bob/inbox/.draft", false, "two\n").unwrap();
    mount.rename(UNKNOWN, "bob/inbox/.draft", "bob/inbox/two.md").unwrap();
    mount.settle();
    assert_eq!(texts(&sandbox, "bob/inbox"), ["one\n", "two\n"]);
}

#[test]
fn another_agent_cannot_change_a_draft_in_an_owners_folder() {
    let sandbox = sandbox();
    let (mut mount, path) = (ByHand::start(&sandbox), "alice/journal/.draft");
    mount.print(UNKNOWN, path, false, "mine\n").unwrap();
    assert_eq!(mount.print(BOB, path, false, ""), Err(libc::EACCES));
    assert_eq!(mount.print(BOB, path, true, "more\n"), Err(libc::EACCES));
    assert_eq!(mount.by(BOB, Call::Unlink(path.into())), Err(libc::EACCES));
    assert_eq!(mount.rename(BOB, path, "bob/inbox/taken.md"), Err(libc::EACCES));
    assert_eq!(mount.by(ALICE, Call::Read(path.into())).unwrap(), "mine\n");
}

#[test]
fn another_agents_command_that_prints_nothing_empties_no_file() {
    let sandbox = sandbox();
    sandbox.write("alice/context/now.md", "the plan\n");
    sandbox.write("alice/name", "Alice\n");
    let _mount = sandbox.mount(&[]);
    let script = "cd st/alice; /bin/true > context/now.md; (: > name); sync .; cat context/now.md name ../.st/why";
    let output = sandbox.bash(script).env("ST_AGENT", "bob").run().ok();
    assert!(output.starts_with("the plan\nAlice\n") && output.contains("owner-only"), "{output}");
    let script = "cd st/alice; ST_AGENT=alice /bin/echo new > name; cat name";
    assert_eq!(sandbox.bash(script).env("ST_AGENT", "bob").run().ok(), "new\n");
}

#[test]
fn a_task_that_is_renamed_to_a_scratch_name_keeps_what_is_still_written_to_it() {
    let sandbox = sandbox();
    let _mount = sandbox.mount(&[]);
    let script = "cd st/alice/tasks; exec 3> t.md; echo one >&3; mv t.md t.md.bak; echo two >&3; exec 3>&-
                  mv t.md.bak t.md; cat t.md";
    assert_eq!(sandbox.bash(script).env("ST_AGENT", "alice").run().ok(), "one\ntwo\n");
}

fn set_aside(sandbox: &Sandbox) -> Vec<String> {
    let folder = sandbox.store().local_state().unwrap().undelivered();
    names_in(&folder).iter().map(|name| std::fs::read_to_string(folder.join(name)).unwrap()).collect()
}

#[test]
fn a_task_under_an_editors_name_outlives_ten_minutes_and_a_crash() {
    let sandbox = sandbox();
    sandbox.write("alice/tasks/t.md", "the only copy\n");
    let mut mount = ByHand::start(&sandbox);
    mount.rename(ALICE, "alice/tasks/t.md", "alice/tasks/#t.md#").unwrap();
    mount.pass(601);
    mount.restart(Ending::Crash);
    assert_eq!((sandbox.read("alice/tasks/#t.md#"), set_aside(&sandbox)), ("the only copy\n".into(), vec![]));
}

#[test]
fn an_attachment_that_the_archive_holds_already_can_be_archived() {
    let (sandbox, name) = (sandbox(), "1700000000000-abcdef.json");
    let [inbox, archive] = ["inbox", "archive"].map(|folder| format!("bob/{folder}/{name}"));
    [&inbox, &archive].into_iter().for_each(|path| sandbox.write(path, "{}"));
    ByHand::start(&sandbox).rename(BOB, &inbox, &archive).unwrap();
    assert_eq!((texts(&sandbox, "bob/inbox"), texts(&sandbox, "bob/archive")), (vec![], vec!["{}".into()]));
}

#[test]
fn journal_entries_written_in_one_millisecond_all_arrive() {
    let sandbox = sandbox();
    let mut mount = ByHand::start(&sandbox);
    for text in ["one\n", "one\n", "two\n"] {
        mount.print(ALICE, "alice/journal/note.md", false, text).unwrap();
        mount.restart(Ending::Clean);
    }
    assert_eq!(texts(&sandbox, "alice/journal"), ["one\n", "one\n", "two\n"]);
}

#[test]
fn a_file_that_was_replaced_just_before_a_crash_is_not_also_set_aside() {
    let sandbox = sandbox();
    let mut mount = ByHand::start(&sandbox);
    mount.print(ALICE, "alice/context/now.md", false, "the plan\n").unwrap();
    mount.restart(Ending::LateCrash);
    assert_eq!((sandbox.read("alice/context/now.md"), set_aside(&sandbox)), ("the plan\n".into(), vec![]));
}

#[test]
fn the_text_after_a_bare_url_is_untouched() {
    // One of the two has a character astride the end of the bytes that are searched for a header.
    for padding in ["", " "] {
        let (sandbox, body) = (sandbox(), padding.to_owned() + &"é".repeat(40_000));
        let mut mount = ByHand::start(&sandbox);
        mount.print(ALICE, "alice/resources/link.md", false, &format!("https://example.com\n{body}")).unwrap();
        mount.settle();
        assert!(texts(&sandbox, "alice/resources")[0].ends_with(&format!("\n---\n{body}")));
    }
}

#[test]
fn a_forced_unmount_delivers_nothing_that_is_still_open() {
    for flags in ["-f", "-lf"] {
        let sandbox = sandbox();
        let script = "st mount --foreground > log & until grep -qs mounted log; do sleep 0.01; done
                      exec 3> st/bob/inbox/msg.md; echo half >&3; umount $0 st || true; wait";
        // Forcing takes privilege, which a namespace of our own gives to anyone.
        let namespaces = if rustix::process::geteuid().is_root() { "-m" } else { "-Urm" };
        sandbox.command("unshare").args([namespaces, "bash", "-ec", script, flags]).run().ok();
        assert_eq!((texts(&sandbox, "bob/inbox"), set_aside(&sandbox)), (vec![], vec!["half\n".into()]), "{flags}");
    }
}

#[test]
fn closing_a_descriptor_that_wrote_nothing_does_not_empty_what_was_written_since() {
    let sandbox = sandbox();
    let (mut mount, path) = (ByHand::start(&sandbox), "alice/context/now.md");
    for (mode, text, has_landed) in
        [(Mode::Append, "one\n", true), (Mode::Truncate, "two\n", true), (Mode::Truncate, "three\n", false)]
    {
        mount.by(ALICE, Call::Open { path: path.into(), mode, descriptor: 1 }).unwrap();
        mount.print(ALICE_AGAIN, path, false, text).unwrap();
        if has_landed {
            mount.settle();
        }
        mount.by(ALICE, Call::Close(1)).unwrap();
        assert_eq!(mount.by(ALICE, Call::Read(path.into())).unwrap(), text);
    }
    mount.print(ALICE, path, false, "").unwrap();
    assert_eq!(mount.by(ALICE, Call::Read(path.into())).unwrap(), "");
}

#[test]
fn a_draft_that_was_deleted_closes_quietly_whatever_it_says() {
    let sandbox = sandbox();
    let (mut mount, path) = (ByHand::start(&sandbox), "alice/resources/link.md");
    mount.by(ALICE, Call::Open { path: path.into(), mode: Mode::Truncate, descriptor: 1 }).unwrap();
    mount.by(ALICE, Call::Write(1, "---\ntitle: no URL yet\n".into())).unwrap();
    mount.by(ALICE, Call::Unlink(path.into())).unwrap();
    assert_eq!(mount.by(ALICE, Call::Close(1)), Ok(String::new()));
}
