//! The hook files of each harness: what they are, where they go, and the reports that they print.

mod claude;
mod codex;
mod install;
pub mod report;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use smalltalk_store::env_path;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    ClaudeCode,
    Codex,
    Pi,
}

/// A file that is embedded in the binary.
struct Shipped {
    name: &'static str,
    text: &'static str,
    kind: Kind,
}

enum Kind {
    /// A hook, and what it is for.
    Script(&'static str),
    Example,
    Library,
}

macro_rules! shipped {
    ($folder:literal, $($name:literal => $kind:expr,)+) => {
        &[$(Shipped {
            name: $name,
            text: include_str!(concat!("../../scripts/hooks/", $folder, "/", $name)),
            kind: $kind,
        }),+]
    };
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Pi => "pi",
        }
    }

    fn files(self) -> &'static [Shipped] {
        match self {
            Self::ClaudeCode => shipped! { "claude-code",
                "session-start.sh" => Kind::Script("SessionStart: restores the saved notes and starts the boot ritual"),
                "pre-compact.sh" => Kind::Script("PreCompact: leaves a stub if no notes were saved"),
                "pre-compact.impl.sh" => Kind::Script("run by pre-compact.sh"),
                "stop-failure.sh" => Kind::Script("StopFailure: sets the status and tells the operator"),
            },
            Self::Codex => shipped! { "codex",
                "session-start.sh" => Kind::Script("SessionStart: reports the saved notes and the unread mail"),
                "stop.sh" => Kind::Script("Stop: reports the mail that came since the last check"),
                "common.sh" => Kind::Library,
                "config.toml.example" => Kind::Example,
            },
            Self::Pi => shipped! { "pi",
                "smalltalk.ts" => Kind::Script("extension: announces new mail and adds the message tools"),
                "settings.example.json" => Kind::Example,
            },
        }
    }

    /// Where the hook files go.
    fn folder(self) -> Result<PathBuf> {
        Ok(xdg_folder("XDG_DATA_HOME", ".local/share")?.join("smalltalk/hooks").join(self.name()))
    }

    /// The file that wires the hooks in: the project's if there is one, else the harness's usual one.
    fn settings(self, project: Option<&Path>) -> Result<PathBuf> {
        let own_folder = |variable, usual| env_path(variable).map_or_else(|| home(usual), Ok);
        Ok(std::path::absolute(match (self, project) {
            (Self::ClaudeCode, _) => project.unwrap_or(Path::new(".")).join(".claude/settings.local.json"),
            (Self::Codex, Some(project)) => project.join(".codex/config.toml"),
            (Self::Codex, None) => own_folder("CODEX_HOME", ".codex")?.join("config.toml"),
            (Self::Pi, Some(project)) => project.join(".pi/extensions/smalltalk.ts"),
            (Self::Pi, None) => own_folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("extensions/smalltalk.ts"),
        })?)
    }

    /// Where the files are and how to wire them. Changes nothing.
    pub fn describe(self) -> Result<Description> {
        let folder = self.folder()?;
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let scripts = self.files().iter().filter_map(|file| {
            let (Kind::Script(role), path) = (&file.kind, folder.join(file.name)) else { return None };
            Some(Script { name: file.name, present: path.is_file(), path: text(path), role })
        });
        let scripts: Vec<_> = scripts.collect();
        let example = self.files().iter().find(|file| matches!(file.kind, Kind::Example));
        let (settings_target, advice) = match self {
            Self::ClaudeCode => (".claude/settings.local.json", "Run it in the project, and set ST_AGENT."),
            Self::Codex => ("~/.codex/config.toml", "Set ST_ROOT and ST_AGENT. Mail during a turn needs `st ding`."),
            Self::Pi => ("~/.pi/agent/extensions/smalltalk.ts", "Set ST_ROOT and ST_AGENT."),
        };
        Ok(Description {
            family: self,
            hooks_dir: text(folder.clone()),
            st_bin: std::env::current_exe().ok().map(text),
            scripts_present: scripts.iter().all(|script| script.present),
            scripts,
            settings_target,
            note: format!("`st hooks install --for {}` writes these files and wires them in. {advice}", self.name()),
            settings: (self == Self::ClaudeCode).then(|| claude::settings(&folder)),
            example_config: example.map(|file| text(folder.join(file.name))),
        })
    }
}

fn xdg_folder(variable: &str, usual: &str) -> Result<PathBuf> {
    env_path(variable).filter(|path| path.is_absolute()).map_or_else(|| home(usual), Ok)
}

fn home(inner: &str) -> Result<PathBuf> {
    Ok(std::path::absolute(env_path("HOME").context("no home folder: set HOME")?.join(inner))?)
}

/// Whether `command` runs `family`'s `script`, from any installation and with any arguments.
fn runs_script(command: &str, family: Family, script: &str) -> bool {
    command.contains(&format!("smalltalk/hooks/{}/{script}", family.name()))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    pub family: Family,
    pub hooks_dir: String,
    pub st_bin: Option<String>,
    pub scripts_present: bool,
    pub scripts: Vec<Script>,
    pub settings_target: &'static str,
    pub note: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example_config: Option<String>,
}

#[derive(Serialize)]
pub struct Script {
    pub name: &'static str,
    pub path: String,
    pub role: &'static str,
    pub present: bool,
}
