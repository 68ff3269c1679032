//! How a harness's settings name our scripts.

use std::path::PathBuf;

use smalltalk_store::text::shell_path;

use crate::harness::description::{Harness, Hook, Wiring};

pub struct Place<'a> {
    pub harness: &'a Harness,
    /// Where the scripts are on this machine.
    pub folder: PathBuf,
    /// A project's files are committed, so they name no path of one machine.
    pub is_for_project: bool,
}

impl Place<'_> {
    /// Whether `text` names `script` of this harness, from any installation.
    pub fn is_named_in(&self, text: &str, script: &str) -> bool {
        text.contains(&format!("smalltalk/hooks/{}/{script}", self.harness.name))
    }

    /// The shell command that runs a hook's script.
    pub fn command(&self, hook: &Hook) -> String {
        let (script, flag) = hook.script_and_flag();
        let command = format!("{} {flag}", self.path(script)).trim_end().to_owned();
        if !self.is_for_project {
            return command;
        }
        // Someone who does not use smalltalk has no such script.
        let command = format!(r#"[ -z "$ST_AGENT$ST_IDENTITY" ] || {command}"#);
        // Codex uses the login shell, which may be fish.
        if matches!(self.harness.wiring, Wiring::Toml) { format!("sh -c '{command}'") } else { command }
    }

    /// What an installed command should become. The user may have put a variable before it.
    pub fn updated(&self, old: &str, hook: &Hook) -> String {
        let script = hook.script_and_flag().0;
        let local = shell_path(self.folder.join(script));
        if old.contains(&self.path(script)) {
            old.into()
        } else if old.contains(&local) && !old.starts_with(&local) {
            old.replace(&local, &self.path(script))
        } else {
            self.command(hook)
        }
    }

    fn path(&self, script: &str) -> String {
        if self.is_for_project {
            format!(r#""${{XDG_DATA_HOME:-$HOME/.local/share}}"/smalltalk/hooks/{}/{script}"#, self.harness.name)
        } else {
            shell_path(self.folder.join(script))
        }
    }
}
