//! The hook files of each harness: what they are, where they go, and the reports that they print.

mod codex;
mod install;
mod json_settings;
pub mod nesting;
pub mod news;
mod place;
pub mod quoting;
pub mod report;
pub mod wording;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use smalltalk_store::env_path;

pub use install::Change;
pub use json_settings::{gemini_server, is_our_server};
use place::Place;

/// What the MCP server needs from a harness that passes on only the variables that it is told to.
pub const SERVER_VARIABLES: [&str; 7] =
    ["ST_ROOT", "ST_AGENT", "ST_DESK", "ST_MOUNT", "ST_LAUNCH", "ST_FSYNC", "XDG_STATE_HOME"];
/// The [file](news::News::file) in which a hook notes the thread that Codex is in.
pub const CODEX_THREAD: &str = "codex-thread";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    Pi,
    Gemini,
    Opencode,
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
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }

    fn files(self) -> &'static [Shipped] {
        match self {
            Self::ClaudeCode => shipped! { "claude-code",
                "session-start.sh" => Kind::Script("SessionStart: restores the saved notes, and starts a turn if mail waits"),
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
            Self::Gemini => shipped! { "gemini",
                "before-agent.sh" => Kind::Script("BeforeAgent: reports the desk, the saved notes and the inbox"),
                "before-tool.sh" => Kind::Script("BeforeTool: notes that a subagent starts"),
                "after-tool.sh" => Kind::Script("AfterTool: reports new mail of high priority"),
                "after-agent.sh" => Kind::Script("AfterAgent: keeps the turn going if there is new mail"),
            },
            Self::Opencode => shipped! { "opencode",
                "smalltalk.js" => Kind::Script("plugin: announces new mail and adds the MCP server"),
            },
        }
    }

    /// Where the hook files go.
    fn folder(self) -> Result<PathBuf> {
        Ok(xdg_folder("XDG_DATA_HOME", ".local/share")?.join("smalltalk/hooks").join(self.name()))
    }

    /// The extension or plugin, for a harness that loads one.
    pub fn module(self) -> Result<PathBuf> {
        Ok(self.folder()?.join(self.files()[0].name))
    }

    /// Where the harness looks for a skill.
    fn skill(self, project: Option<&Path>) -> Result<PathBuf> {
        let inner = if self == Self::ClaudeCode { ".claude/skills" } else { ".agents/skills" };
        let skills = match (project, env_path("CLAUDE_CONFIG_DIR")) {
            (Some(project), _) => project.join(inner),
            (None, Some(folder)) if self == Self::ClaudeCode => folder.join("skills"),
            (None, _) => home(inner)?,
        };
        Ok(std::path::absolute(skills.join("smalltalk/SKILL.md"))?)
    }

    /// What is left for the user to do.
    pub fn advice(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Set ST_AGENT. To use the tools of `st init` unasked, allow mcp__st in /permissions.",
            Self::Codex => "Set ST_AGENT, pass --no-daemon, and trust the hooks when Codex asks, or it skips them.",
            Self::Gemini => "Set ST_AGENT. Once Gemini CLI is idle, only `st ding` can wake it.",
            Self::Pi | Self::Opencode => "Set ST_AGENT.",
        }
    }

    /// The file that wires the hooks in: the project's if there is one, else the harness's usual one.
    pub fn settings(self, project: Option<&Path>) -> Result<PathBuf> {
        let own_folder = |variable, usual| env_path(variable).map_or_else(|| home(usual), Ok);
        Ok(std::path::absolute(match (self, project) {
            (Self::ClaudeCode, _) => project.unwrap_or(Path::new(".")).join(".claude/settings.local.json"),
            (Self::Codex, Some(project)) => project.join(".codex/config.toml"),
            (Self::Codex, None) => own_folder("CODEX_HOME", ".codex")?.join("config.toml"),
            (Self::Pi, Some(project)) => project.join(".pi/extensions/smalltalk.ts"),
            (Self::Pi, None) => own_folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("extensions/smalltalk.ts"),
            (Self::Gemini, Some(project)) => project.join(".gemini/settings.json"),
            (Self::Gemini, None) => own_folder("GEMINI_CLI_HOME", "")?.join(".gemini/settings.json"),
            (Self::Opencode, Some(project)) => project.join(".opencode/plugins/smalltalk.js"),
            (Self::Opencode, None) => xdg_folder("XDG_CONFIG_HOME", ".config")?.join("opencode/plugins/smalltalk.js"),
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
        let settings_target = match self {
            Self::ClaudeCode => ".claude/settings.local.json",
            Self::Codex => "~/.codex/config.toml",
            Self::Pi => "~/.pi/agent/extensions/smalltalk.ts",
            Self::Gemini => "~/.gemini/settings.json",
            Self::Opencode => "~/.config/opencode/plugins/smalltalk.js",
        };
        let advice = self.advice();
        Ok(Description {
            family: self,
            hooks_dir: text(folder.clone()),
            st_bin: std::env::current_exe().ok().map(text),
            scripts_present: scripts.iter().all(|script| script.present),
            scripts,
            settings_target,
            note: format!("`st hooks install --for {}` writes these files and wires them in. {advice}", self.name()),
            settings: matches!(self, Self::ClaudeCode | Self::Gemini).then(|| {
                json_settings::settings(&Place { family: self, folder: folder.clone(), is_for_project: false })
            }),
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
