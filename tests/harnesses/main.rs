//! The MCP server, `st init`, `st ding`, `st launch`, the hooks and the personas.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../support/mod.rs"]
mod support;

mod activity;
mod claude_hooks;
mod codex_hooks;
mod ding_rules;
mod ding_terminals;
mod init;
mod install;
#[cfg(mount)]
mod launch;
mod mcp_protocol;
mod node_clients;
mod notices;
mod persona;
#[cfg(not(mount))]
mod plain_tree;
#[cfg(mount)]
mod resume;
#[cfg(mount)]
mod wakes;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use support::{Run, Sandbox};

/// A path in the repository.
fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

fn backdate(path: &Path, seconds: u64) {
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
}

/// A message's name, whose id ends in `number` as six digits.
fn name(number: usize) -> String {
    format!("{}-{number:06}.md", 1_700_000_000_000 + number)
}

fn put_first_on_path(command: &mut Command, folder: &Path) {
    let (_, path) = command.get_envs().find(|(name, _)| *name == "PATH").unwrap();
    let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(path.unwrap()));
    command.env("PATH", std::env::join_paths(folders).unwrap());
}

impl Sandbox {
    /// Writes a file under `$HOME`, making its folders.
    fn put(&self, path: &str, text: impl AsRef<[u8]>) -> PathBuf {
        self.write(self.home.join(path), text);
        self.home.join(path)
    }

    /// Reads a file under `$HOME`; empty if it is missing.
    fn get(&self, path: &str) -> String {
        fs::read_to_string(self.home.join(path)).unwrap_or_default()
    }

    /// Writes a bash script as `~/bin/<name>`.
    fn program(&self, name: &str, script: &str) -> PathBuf {
        // Written by a child: a thread that forks while we hold the file open would make it busy.
        self.bash("mkdir -p bin; cat >\"bin/$0\"").arg(name).run_with(format!("#!/usr/bin/env bash\n{script}\n")).ok();
        let path = self.home.join("bin").join(name);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Writes a stand-in for a harness. Asked for its settings as Codex is, it answers with `~/layers`.
    fn harness(&self, name: &str, script: &str) {
        let answer = r#"echo "{\"id\":2,\"result\":{\"layers\":[$(cat ~/layers)]}}"; exit"#;
        self.program(name, &format!("if [ \"$1\" = app-server ]; then {answer}; fi\n{script}"));
    }

    /// The path of a hook script, which `st hooks install` writes if it is missing.
    fn script(&self, harness: &str, name: &str) -> PathBuf {
        let path = self.home.join(".local/share/smalltalk/hooks").join(harness).join(name);
        if !path.exists() {
            self.st(&["hooks", "install", "--for", harness]).run().ok();
        }
        path
    }

    /// Delivers [`name`]`(number)` to bob, whole.
    fn mail(&self, number: usize, header: &str) {
        let staged = self.put("staged", format!("---\n{header}\n---\nbody\n"));
        fs::rename(staged, self.root.join("bob/inbox").join(name(number))).unwrap();
    }
}
