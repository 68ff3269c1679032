//! Whose death stops a message.

use crate::support::Run;
use crate::{AS_GUEST, Scene, message};

/// Writes a line, and is killed.
const HELPER: &str = "sh -c 'echo helper; kill -9 $$' || :";

#[test]
fn a_writer_that_goes_on_after_its_helper_is_killed_sends() {
    let scene = Scene::new();
    scene.alice(&format!("{{ echo log:; {HELPER}; echo done; }} > bob/inbox/x.md"));
    scene.alice(&format!("{{ {HELPER}; /bin/echo done; }} > bob/inbox/x.md"));
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "log:\nhelper\ndone"), message("alice", "helper\ndone")]);
    assert_eq!(scene.set_aside(), [""; 0]);
}

#[test]
fn a_draft_whose_last_writer_or_whose_opener_was_killed_is_set_aside() {
    let outlives_its_opener = "bash -c 'exec > bob/inbox/x.md; echo one
        (while kill -0 $$ 2> /dev/null; do sleep 0.01; done; echo two; exec >&-; touch ~/closed) & kill -9 $$' || :
        until [ -e ~/closed ]; do sleep 0.01; done";
    for (script, text) in [
        (&*format!("{{ echo log:; {HELPER}; }} > bob/inbox/x.md"), "log:\nhelper\n"),
        ("bash -c 'exec > bob/inbox/x.md; /bin/echo one; kill -9 $$' || :", "one\n"),
        (outlives_its_opener, "one\ntwo\n"),
    ] {
        let scene = Scene::new();
        scene.alice(script);
        assert_eq!((scene.texts("bob/inbox"), scene.set_aside()), (vec![], vec![text.to_owned()]), "{script}");
    }
}

/// Writes a message, starts some threads, and ends without closing anything.
const PRIVATE_WRITER: &str = "import ctypes, os, sys, threading, time
ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
threads, ending = int(sys.argv[1]), sys.argv[2]
os.write(os.open('bob/inbox/x.md', os.O_WRONLY | os.O_CREAT | os.O_TRUNC), f'{ending}\\n'.encode())
for _ in range(threads): threading.Thread(target=time.sleep, args=[60]).start()
os.kill(os.getpid(), 9) if ending == 'killed' else os._exit(0)";

#[test]
fn the_death_of_a_writer_that_may_not_be_inspected_is_told_from_its_exit() {
    for user in ["", AS_GUEST] {
        let scene = Scene::under("setpriv --bounding-set=-sys_ptrace", &["--allow-other", "--as", "alice"]);
        let script = format!(
            "chmod 755 $ST_ROOT/..; chmod -R 777 $ST_ROOT
             for threads in 0 8 8 8 8; do for ending in killed exited; do
               {user} /usr/bin/python3 -ISc \"$WRITER\" $threads $ending || test $? = 137
             done; done"
        );
        scene.shell("alice", &script).env("WRITER", PRIVATE_WRITER).run().ok();
        assert_eq!(scene.texts("bob/inbox"), vec![message("alice", "exited"); 5], "{user}");
        assert_eq!(scene.set_aside(), ["killed\n"; 5], "{user}");
    }
}
