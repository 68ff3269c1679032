//! Real tmux, on a socket in the sandbox.

use std::time::Instant;

use crate::support::{PATIENCE, Run, Sandbox};

pub struct Tmux(pub Sandbox);

impl Tmux {
    /// An interactive shell of 80×24.
    pub fn with_shell(sandbox: Sandbox, shell: &str) -> Self {
        let tmux = Self(sandbox);
        tmux.run(&[
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
            &format!("env PS1=ready: {shell} -i"),
        ]);
        tmux.shows("ready:");
        tmux
    }

    pub fn run(&self, arguments: &[&str]) -> String {
        self.0.command("tmux").args(["-u", "-S", "tmux.socket"]).args(arguments).run().ok()
    }

    pub fn keys(&self, keys: &[&str]) {
        self.run(&[&["send-keys"], keys].concat());
    }

    pub fn format(&self, format: &str) -> String {
        self.run(&["display-message", "-p", format]).trim().into()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        let start = Instant::now();
        loop {
            let screen = self.run(&["capture-pane", "-p"]);
            if screen.contains(text) {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "no {text:?} in\n{screen}");
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.0.command("tmux").args(["-S", "tmux.socket", "kill-server"]).run();
    }
}
