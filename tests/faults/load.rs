//! Many writers at once, with nothing else amiss.

use std::fs;

use crate::letters;
use crate::support::{Mount, Sandbox, eventually};

/// The threads of a process all see its drafts, which separate processes do not.
#[test]
fn threads_that_write_one_name_each_send_their_own_message() {
    const THREADS: u64 = 8;
    const EACH: u64 = 100;
    let sandbox = Sandbox::with_agents(&["bob"]);
    let mount = Mount::start(
        sandbox.st(&["mount", "--foreground", "--as", "alice"]).env("ST_FSYNC", "0"),
        &sandbox.home.join("st"),
    );
    let path = &mount.path.join("bob/inbox/msg.md");
    let numbers = || (0..THREADS * EACH).map(|count| count * 7 * 97);
    std::thread::scope(|scope| {
        for thread in 0..THREADS as usize {
            let own = numbers().skip(thread).step_by(THREADS as usize);
            scope.spawn(|| own.for_each(|number| fs::write(path.as_path(), letters::body(number)).unwrap()));
        }
    });
    eventually("all are delivered", || sandbox.names("bob/inbox").len() == numbers().count());
    let read = |name: &String| letters::whole(sandbox.read(format!("bob/inbox/{name}")).as_bytes());
    let mut found: Vec<_> = sandbox.names("bob/inbox").iter().filter_map(read).collect();
    found.sort_unstable();
    assert!(found.into_iter().eq(numbers()));
}
