//! A real mount that ends with its test.

use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use super::{Background, Process, Ran, Run, Sandbox, eventually};

pub struct Mount {
    pub path: PathBuf,
    keeper: Option<Background>,
}

impl Sandbox {
    /// Mounts the root at `~/st`.
    pub fn mount(&self, options: &[&str]) -> Mount {
        self.mount_at(&self.home.join("st"), options)
    }

    /// Mounts so that a daemon finds after a crash that the kernel cannot resend, as before Linux 6.9.
    pub fn mount_without_resend(&self, options: &[&str]) -> Mount {
        let mut command = self.command("strace");
        command.args("-D -f --seccomp-bpf -o /dev/null -P /dev/fuse -e trace=write".split(' '));
        command.args(["-e", "inject=write:error=EINVAL:when=1", "st", "mount", "--foreground"]).args(options);
        Mount::start(&mut command, &self.home.join("st"))
    }

    pub fn mount_at(&self, path: &Path, options: &[&str]) -> Mount {
        Mount::start(self.st(&["mount", "--foreground"]).arg(path).args(options), path)
    }
}

impl Mount {
    /// Runs `command`, which is to mount at `path` in the foreground.
    pub fn start(command: &mut Command, path: &Path) -> Self {
        let mut mount = Self { path: path.to_owned(), keeper: Some(command.start()) };
        eventually("the mount answers", || {
            let keeper = mount.keeper();
            assert!(keeper.is_running(), "these tests need FUSE, and mounting failed: {}", keeper.stderr());
            keeper.stdout().contains("mounted")
        });
        mount
    }

    pub fn keeper(&mut self) -> &mut Background {
        self.keeper.as_mut().unwrap()
    }

    /// The keeper's oldest child. Finding it asks the mount nothing.
    pub fn daemon(&self) -> Process {
        let mut children = Vec::new();
        eventually("there is a daemon", || {
            children = Process(self.keeper.as_ref().unwrap().pid()).children();
            !children.is_empty()
        });
        children[0]
    }

    /// Kills the daemon, and returns once the keeper has started the next.
    pub fn crash(&self) {
        let daemon = self.daemon();
        daemon.signal(Signal::KILL);
        eventually("there is a new daemon", || self.daemon() != daemon);
    }

    /// Signals the keeper, and waits for its end and the daemon's. Whatever is left mounted goes when this is dropped.
    pub fn stop(&mut self, signal: Signal) -> Ran {
        let daemons = Process(self.keeper().pid()).children();
        self.keeper().signal(signal);
        let ran = self.wait();
        eventually("the daemon has ended", || daemons.iter().all(|daemon| daemon.has_ended()));
        ran
    }

    /// Waits for the keeper's end.
    pub fn wait(&mut self) -> Ran {
        self.keeper.take().unwrap().wait()
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        drop(self.keeper.take());
        Command::new("fusermount3").args(["-u", "-z", "-q"]).arg(&self.path).run();
    }
}
