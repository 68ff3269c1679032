//! A team in `~/app`, which ends with its test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Ran, Run, Sandbox, eventually};

/// A `run` that notes its pid in `~/NAME.pid`, and stays.
pub const IDLE: &str = "'echo $$ > ~/$ST_AGENT.pid; exec sleep 600'";

pub struct Crew {
    pub sandbox: Sandbox,
    pub folder: PathBuf,
}

impl Crew {
    pub fn new(yaml: &str) -> Self {
        Self::in_folder("app", yaml)
    }

    pub fn in_folder(name: &str, yaml: &str) -> Self {
        let sandbox = Sandbox::new();
        let crew = Self { folder: sandbox.home.join(name), sandbox };
        crew.write("team.yaml", yaml);
        crew
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Puts a shell script in `~/bin`, which is first on `PATH`.
    pub fn install(&self, name: &str, script: &str) {
        let path = self.sandbox.home.join("bin").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// A script that runs in the team's folder.
    pub fn bash(&self, script: &str) -> Command {
        let mut command = self.sandbox.bash(&format!("PATH=~/bin:$PATH; {script}"));
        command.current_dir(&self.folder);
        command
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.bash(script).run()
    }

    /// A file of `~`, once it has a whole line.
    pub fn noted(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.sandbox.home.join(name)).unwrap_or_default();
        eventually(&format!("{name} is written"), || read().ends_with('\n'));
        read().trim_end().into()
    }

    /// The start of a shell command for the team's tmux server.
    pub fn tmux(&self) -> String {
        format!("tmux -u -L {}", self.sandbox.store().team(&self.folder.join("team.yaml")).id)
    }

    pub fn windows(&self) -> String {
        self.sh(&format!("{} list-windows -F '#W' | paste -s -d ,", self.tmux())).ok().trim().into()
    }

    pub fn is_up(&self) -> bool {
        self.sh(&format!("{} has-session", self.tmux())).status.success()
    }

    pub fn is_alive(&self, pid: &str) -> bool {
        let state = self.sh(&format!("ps -o stat= -p {pid}")).stdout;
        !state.trim().is_empty() && !state.trim().starts_with('Z')
    }

    /// Kills the process that `agent` noted, and waits until its pane is dead.
    pub fn kill(&self, agent: &str) {
        self.sh(&format!("kill -9 {0}; rm ~/{agent}.pid", self.noted(&format!("{agent}.pid")))).ok();
        let panes = format!("{} list-panes -a -F '#W #{{pane_dead}}'", self.tmux());
        eventually("its pane is dead", || self.sh(&panes).ok().contains(&format!("{agent} 1\n")));
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        for team in self.sandbox.store().teams() {
            self.sandbox.st(&["team", "down", "--grace", "0s", "--file"]).arg(team.file).run();
            self.sandbox.command("tmux").args(["-L", &team.id, "kill-server"]).run();
        }
        self.sandbox.command("tmux").args(["-S", "own.socket", "kill-server"]).run();
        self.sandbox.st(&["unmount"]).run();
    }
}
