//! A real mount that ends with its test.

use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use super::{Background, Ran, Run, Sandbox, eventually};

pub struct Mount {
    pub path: PathBuf,
    daemon: Option<Background>,
}

impl Sandbox {
    /// Mounts the root at `~/st`.
    pub fn mount(&self, options: &[&str]) -> Mount {
        self.mount_at(&self.home.join("st"), options)
    }

    pub fn mount_at(&self, path: &Path, options: &[&str]) -> Mount {
        Mount::start(self.st(&["mount", "--foreground"]).arg(path).args(options), path)
    }
}

impl Mount {
    /// Runs `command`, which is to mount at `path` in the foreground.
    pub fn start(command: &mut Command, path: &Path) -> Self {
        let mut mount = Self { path: path.to_owned(), daemon: Some(command.start()) };
        eventually("the mount answers", || {
            let daemon = mount.daemon();
            assert!(daemon.is_running(), "these tests need FUSE, and mounting failed: {}", daemon.stderr());
            daemon.stdout().contains("mounted")
        });
        mount
    }

    pub fn daemon(&mut self) -> &mut Background {
        self.daemon.as_mut().unwrap()
    }

    /// Signals the daemon and waits for its end. Whatever it leaves mounted goes when this is dropped.
    pub fn stop(&mut self, signal: Signal) -> Ran {
        self.daemon().signal(signal);
        self.wait()
    }

    /// Waits for the daemon's end.
    pub fn wait(&mut self) -> Ran {
        self.daemon.take().unwrap().wait()
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        drop(self.daemon.take());
        Command::new("fusermount3").args(["-u", "-z", "-q"]).arg(&self.path).run();
    }
}
