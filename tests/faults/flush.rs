//! Many kernels hold a process's `exec` lock while it closes files, and opening its `environ` or `stat` waits for that.

use crate::strace::Tracer;
use crate::support::{Run, Sandbox, eventually};

/// Writes, and on a word from stdin closes the file: first in a child that never wrote, then itself.
const WRITER: &str = "import os, sys
path, flags, text, size = sys.argv[1:]
fd = os.open(path, os.O_WRONLY | os.O_CREAT | int(flags)); os.write(fd, text.encode())
if size: os.ftruncate(fd, int(size))
print('written', flush=True); sys.stdin.read()
if os.fork(): os.wait()
try: os.close(fd)
except OSError: print('refused', flush=True)";

#[test]
fn a_refusal_at_close_opens_neither_the_environment_nor_the_stat_of_its_caller() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    sandbox.write("alice/name", "a long name\n");
    std::fs::create_dir(sandbox.root.join("alice/resources")).unwrap();
    let tracer = Tracer(&sandbox);
    let (mount, truncates) = (tracer.mount(), &*libc::O_TRUNC.to_string());
    for case in [
        ["st/alice/status", truncates, "bus", ""],
        ["st/alice/resources/x.md", truncates, "---\ntitle: no URL\n", ""],
        ["st/alice/name", "0", "short", ""],
        ["st/bob/inbox/x.md", truncates, "a hole follows", "100"],
    ] {
        let mut writer = sandbox.command("python3").args(["-c", WRITER]).args(case).env("ST_AGENT", "alice").start();
        eventually("it has written", || {
            assert!(writer.is_running(), "{case:?}: {}", writer.stderr());
            writer.stdout() == "written\n"
        });
        let log = tracer.all_during(&mount, &["--trace=open,openat,openat2,writev"], || {
            drop(writer.take_stdin());
            assert!(writer.wait().ok().ends_with("refused\n"), "{case:?}");
        });
        assert!(log.contains("/dev/fuse"), "no answer was traced:\n{log}");
        let opened: Vec<_> = log.lines().filter(|line| line.contains("environ\"") || line.contains("stat\"")).collect();
        assert_eq!(opened, [""; 0], "{case:?}");
        let why = sandbox.bash("cat st/.st/why").env("ST_AGENT", "alice").run().ok();
        assert!(why.contains(&case[0][3..]), "{why}");
    }
}
