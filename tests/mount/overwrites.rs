//! Writes without truncation, and files with holes in them.

use rustix::process::Signal;

use crate::support::Run;
use crate::{ONE, Scene, TWO};

const OLD: &str = "the old text\n";

/// Makes `calls` on a descriptor `fd` of each file that is replaced whole, and then closes it.
#[track_caller]
fn overwrite(calls: &str, answers: &str, text: &str, set_aside: &[&str]) {
    for path in ["alice/name", "alice/context/now.md"] {
        let scene = Scene::with(&[], |sandbox| sandbox.write(path, OLD));
        let program = format!(
            "path = '{path}'; fd = os.open(path, os.O_RDWR | os.O_CREAT)\n{calls}\nattempt(os.close, fd)\nprint(open(path).read(), end='')"
        );
        assert_eq!(scene.python(&program), format!("{}\n{text}", answers.replace(' ', "\n")), "{path}: {calls}");
        scene.alice("sync .");
        assert_eq!(scene.read(path), text, "{path}: {calls}");
        assert_eq!(scene.set_aside(), set_aside, "{path}: {calls}");
        assert_eq!(scene.rules().contains(&"refused immutable".into()), answers.contains("EPERM"), "{path}: {calls}");
    }
}

#[test]
fn a_write_from_the_start_replaces_the_file_if_it_is_cut_to_length_or_covers_the_old_text() {
    overwrite("os.write(fd, b'new\\n'); os.ftruncate(fd, 4)", "ok", "new\n", &[]);
    overwrite("os.ftruncate(fd, 0); os.write(fd, b'new\\n')", "ok", "new\n", &[]);
    overwrite("os.write(fd, b'the new text\\n')", "ok", "the new text\n", &[]);
    overwrite("os.write(fd, b'a much '); os.write(fd, b'longer text\\n')", "ok", "a much longer text\n", &[]);
    overwrite("pass", "ok", OLD, &[]);
}

#[test]
fn a_write_that_would_leave_some_of_the_old_text_fails_at_close_and_is_set_aside() {
    overwrite("os.write(fd, b'new\\n')", "EPERM", OLD, &["new\n"]);
    // No hint may offer to put the fragment in the file's place.
    let scene = Scene::with(&[], |sandbox| sandbox.write("alice/name", OLD));
    scene.shell("alice", "echo x | dd of=alice/name conv=notrunc").run().fails(1, "Operation not permitted");
    assert!(scene.alice("cat .st/why").starts_with("refused (immutable): "));
    assert_eq!(scene.alice("eval \"$(tail -n 1 .st/why)\"; cat alice/name"), format!("x\n{OLD}"));
}

#[test]
fn a_refused_write_never_changes_the_file() {
    for length in [0, 4] {
        let calls = format!("attempt(os.pwrite, fd, b'new', 4); attempt(os.ftruncate, fd, {length})");
        for path in ["alice/name", "alice/context/now.md"] {
            let scene = Scene::with(&[], |sandbox| sandbox.write(path, OLD));
            assert_eq!(scene.python(&format!("fd = os.open('{path}', os.O_WRONLY)\n{calls}")), "EPERM\nEPERM\n");
            assert_eq!(scene.alice(&format!("sync .; cat {path} $ST_ROOT/{path}")), OLD.repeat(2));
        }
    }
}

#[test]
fn a_failed_write_never_changes_the_file() {
    for (flags, first) in [("os.O_TRUNC", ""), ("0", "os.write(fd, b'the new text\\n')")] {
        let scene = Scene::with(&[], |sandbox| sandbox.write("alice/name", OLD));
        let program = format!(
            "fd = os.open('alice/name', os.O_WRONLY | {flags})\n{first}
attempt(os.pwrite, fd, b'x', 65 << 20); attempt(os.ftruncate, fd, 0); attempt(os.close, fd)"
        );
        let said = scene.python(&program);
        assert!(said.starts_with("EFBIG\n") && !said.contains("ok"), "{said}");
        assert_eq!(scene.alice("sync .; cat alice/name $ST_ROOT/alice/name"), OLD.repeat(2));
    }
}

#[test]
fn a_text_with_a_hole_fails_at_close_and_is_set_aside() {
    for path in ["bob/inbox/x.md", "alice/journal/x.md", "alice/context/now.md"] {
        let scene = Scene::with(&[], |sandbox| sandbox.write("alice/context/now.md", OLD));
        let program = format!(
            "os.mkdir('alice/journal')
for start in [b'', b'hi']:
    fd = os.open('{path}', os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    os.write(fd, start); os.ftruncate(fd, 4); attempt(mmap.mmap, fd, 4); attempt(os.close, fd)"
        );
        assert_eq!(scene.python(&program), "ENODEV\nEINVAL\n".repeat(2), "{path}");
        assert_eq!([scene.texts("bob/inbox"), scene.texts("alice/journal")].concat(), [""; 0]);
        assert_eq!(scene.read("alice/context/now.md"), OLD);
        assert_eq!(scene.set_aside(), ["\0\0\0\0", "hi\0\0"], "{path}");
    }
}

#[test]
fn a_scratch_draft_with_a_hole_cannot_be_renamed_into_a_message() {
    let mut scene = Scene::new();
    scene.alice("echo hi > bob/inbox/.draft; truncate -s 5 bob/inbox/.draft");
    assert_eq!(scene.python("attempt(os.rename, 'bob/inbox/.draft', 'bob/inbox/x.md')"), "EINVAL\n");
    scene.mount.stop(Signal::TERM).ok();
    assert_eq!(scene.names("bob/inbox"), [""; 0]);
    assert_eq!(scene.bash("cat .local/state/*/*/undelivered/*").run().ok(), "hi\n\0\0");
}

#[test]
fn a_text_that_is_sized_first_and_then_filled_in_any_order_is_sent() {
    let scene = Scene::new();
    scene.python(
        "fd = os.open('bob/inbox/x.md', os.O_RDWR | os.O_CREAT)
os.ftruncate(fd, 8); os.pwrite(fd, b'two\\n', 4); os.pwrite(fd, b'one\\n', 0); os.close(fd)",
    );
    assert_eq!(scene.texts("bob/inbox"), [crate::message("alice", "one\ntwo")]);
}

#[test]
fn a_sparse_attachment_is_delivered_unless_it_was_only_ever_meant_to_be_mapped() {
    let scene = Scene::new();
    scene.alice(
        "truncate -s 1M ~/blank; echo end >> ~/sparse; truncate -s 2M ~/sparse; echo end >> ~/sparse
         for name in blank sparse; do cp --sparse=always ~/$name bob/inbox/$ONE.$name; cmp ~/$name bob/inbox/$ONE.$name; done",
    );
    let program = format!(
        "fd = os.open('bob/inbox/{TWO}.bin', os.O_RDWR | os.O_CREAT); os.ftruncate(fd, 4); attempt(os.close, fd)"
    );
    assert_eq!(scene.python(&program), "EINVAL\n");
    scene.alice("sync .");
    assert_eq!(scene.names("bob/inbox"), [format!("{ONE}.blank"), format!("{ONE}.sparse")]);
}
