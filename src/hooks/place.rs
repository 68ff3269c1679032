//! How a harness's settings name our scripts.

use std::path::PathBuf;

use smalltalk_store::text::shell_path;

use super::Family;

pub struct Place {
    pub family: Family,
    /// Where the scripts are on this machine.
    pub folder: PathBuf,
    /// A project's files are committed, so they name no path of one machine.
    pub is_for_project: bool,
}

impl Place {
    /// The shell command that runs a script. `arguments` is empty, or starts with a space.
    pub fn command(&self, script: &str, arguments: &str) -> String {
        let command = format!("{}{arguments}", self.path(script));
        if !self.is_for_project {
            return command;
        }
        // Someone who does not use smalltalk has no such script.
        let command = format!(r#"[ -z "$ST_AGENT$ST_IDENTITY" ] || {command}"#);
        // Codex uses the login shell, which may be fish.
        if self.family == Family::Codex { format!("sh -c '{command}'") } else { command }
    }

    /// What an installed command should become. The user may have put a variable before it.
    pub fn updated(&self, old: &str, script: &str, arguments: &str) -> String {
        let local = shell_path(self.folder.join(script));
        if old.contains(&self.path(script)) {
            old.into()
        } else if old.contains(&local) && !old.starts_with(&local) {
            old.replace(&local, &self.path(script))
        } else {
            self.command(script, arguments)
        }
    }

    fn path(&self, script: &str) -> String {
        if self.is_for_project {
            format!(r#""${{XDG_DATA_HOME:-$HOME/.local/share}}"/smalltalk/hooks/{}/{script}"#, self.family.name())
        } else {
            shell_path(self.folder.join(script))
        }
    }
}
