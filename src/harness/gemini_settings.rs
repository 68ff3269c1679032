//! What has been set for Gemini CLI, which has no command that says so.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex_lite::{Captures, Regex};
use serde_json::Value;
use smalltalk_store::env_path;
use smalltalk_store::local::resolve;
use smalltalk_store::text::shell_path;

use super::arguments::Arguments;
use crate::settings::json_file::{self, Dialect};

const SYSTEM: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/GeminiCli" } else { "/etc/gemini-cli" };

/// The files, weakest first.
pub struct Settings(Vec<Level>);

struct Level {
    path: PathBuf,
    settings: Value,
    /// Gemini CLI skips an untrusted project's file, and a system's that is not root's alone.
    is_surely_read: bool,
}

impl Level {
    fn read(path: PathBuf, is_surely_read: bool) -> Self {
        Self { settings: json_file::peek(&path, Dialect::Comments), path, is_surely_read }
    }

    fn system(path: PathBuf) -> Self {
        let is_roots = |path: &Path| path.metadata().is_ok_and(|meta| meta.uid() == 0 && meta.mode() & 0o022 == 0);
        let is_secure = resolve(&path).ancestors().all(is_roots);
        Self::read(path, is_secure)
    }
}

impl Settings {
    pub fn read(arguments: &Arguments, user: &Path, project: PathBuf) -> Result<Self> {
        let system = env_path("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(Path::new(SYSTEM).join("settings.json"));
        let defaults =
            env_path("GEMINI_CLI_SYSTEM_DEFAULTS_PATH").unwrap_or(system.with_file_name("system-defaults.json"));
        let mut levels = vec![Level::system(defaults), Level::read(user.into(), true), Level::system(system)];
        if resolve(&project) != resolve(user) {
            let is_trusted = is_trusted(&levels, user, arguments)?;
            levels.insert(2, Level::read(project, is_trusted));
        }
        Ok(Self(levels))
    }

    pub fn files(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|level| &level.settings)
    }

    /// The policies that Gemini CLI loads when no flag names one. It fails unless they are known for certain.
    pub fn policies(&self, usual: &Path) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for level in &self.0 {
            let file = shell_path(&level.path);
            for path in level.settings["policyPaths"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                ensure!(level.is_surely_read, "{file} has policyPaths, but is not yet trusted");
                paths.push(expanded(path).with_context(|| format!("{file} has a policy path that no flag can name"))?);
            }
        }
        if paths.is_empty() && usual.exists() {
            paths.push(usual.to_string_lossy().into());
        }
        ensure!(paths.iter().all(|path| !path.contains(',')), "the path of a policy has a comma");
        Ok(paths)
    }
}

/// With its variables filled in, unless one is unset here: Gemini CLI may find it in a `.env`.
fn expanded(path: &str) -> Option<String> {
    let variable = Regex::new(r"\$(?:(\w+)|\{(\w+)\})").ok()?;
    let path = variable.replace_all(path, |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        std::env::var(name).unwrap_or_else(|_| found[0].into())
    });
    (!path.contains('$')).then(|| path.into())
}

fn is_trusted(levels: &[Level], user: &Path, arguments: &Arguments) -> Result<bool> {
    let says = |name, value| std::env::var(name).is_ok_and(|found| found == value);
    if says("GEMINI_RESTRICTED_MODE", "true") || says("GEMINI_CLI_TRUST_WORKSPACE", "false") {
        return Ok(false);
    }
    let mut read = levels.iter().rev().filter(|level| level.is_surely_read);
    let asks = read.find_map(|level| level.settings["security"]["folderTrust"]["enabled"].as_bool());
    if says("GEMINI_CLI_TRUST_WORKSPACE", "true") || arguments.words().any(|word| word == "--skip-trust") {
        return Ok(true);
    }
    let list = env_path("GEMINI_CLI_TRUSTED_FOLDERS_PATH").unwrap_or(user.with_file_name("trustedFolders.json"));
    let rules = json_file::peek(&list, Dialect::Comments);
    let here = std::env::current_dir()?;
    let matching = rules.as_object().into_iter().flatten().filter(|(path, trust)| {
        let path = Path::new(path);
        here.starts_with(resolve(path.parent().filter(|_| *trust == "TRUST_PARENT").unwrap_or(path)))
    });
    let nearest = matching.max_by_key(|(path, _)| path.len());
    Ok(asks == Some(false) || nearest.is_some_and(|(_, trust)| trust == "TRUST_FOLDER" || trust == "TRUST_PARENT"))
}
