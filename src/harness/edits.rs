//! Which files a call of each harness's file tools would change. Each reads a path as that harness does.
//!
//! A call has the form that Claude Code sends: `tool_name`, `tool_input` and `cwd`. Our modules send the same.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;
use smalltalk_store::env_path;
use smalltalk_store::holds::without_dots;

/// Gemini CLI looks in 50 folders, but does not count those that git ignores.
const MOST_SEARCHED: usize = 200;

/// One call of a tool.
pub struct ToolCall<'a> {
    pub tool: &'a str,
    pub input: &'a Value,
    /// What a relative path starts from.
    pub folder: &'a Path,
}

impl ToolCall<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        self.input[key].as_str().filter(|text| !text.is_empty())
    }

    /// The harnesses drop a `..` before they follow any symlink.
    fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        without_dots(&self.folder.join(path))
    }
}

pub fn claude(call: &ToolCall) -> Vec<PathBuf> {
    let path = match call.tool {
        "Edit" | "MultiEdit" | "Write" => call.text("file_path"),
        "NotebookEdit" => call.text("notebook_path"),
        _ => None,
    };
    Vec::from_iter(path.map(|path| call.resolve(with_home(path.trim()))))
}

pub fn codex(call: &ToolCall) -> Vec<PathBuf> {
    let patch = call.text("command").filter(|_| call.tool == "apply_patch");
    patched(patch.unwrap_or_default()).map(|path| call.resolve(with_home(path))).collect()
}

pub fn gemini(call: &ToolCall) -> Vec<PathBuf> {
    let Some(typed) = call.text("file_path").filter(|_| matches!(call.tool, "write_file" | "replace")) else {
        return Vec::new();
    };
    let typed = typed.replace('\0', "");
    // An `@` is dropped, unless something has that name.
    let is_literal = typed.split('/').next().is_some_and(|first| first != "@" && call.folder.join(first).exists());
    let typed = typed.strip_prefix('@').filter(|_| !is_literal).map_or(&*typed, |rest| rest.trim_start_matches('/'));
    let path = call.resolve(decoded(typed));
    let is_lost = call.text("old_string").is_some() && Path::new(typed).is_relative() && !path.exists();
    if is_lost { files_ending_in(call.folder, typed) } else { vec![path] }
}

pub fn opencode(call: &ToolCall) -> Vec<PathBuf> {
    match call.tool {
        "edit" | "multiedit" | "write" => {
            let resolve = |path: &Path| if path.is_absolute() { path.into() } else { call.resolve(path) };
            Vec::from_iter(call.text("filePath").map(Path::new).map(resolve))
        }
        "apply_patch" | "patch" => {
            patched(call.text("patchText").unwrap_or_default()).map(|path| call.resolve(path)).collect()
        }
        _ => Vec::new(),
    }
}

pub fn pi(call: &ToolCall) -> Vec<PathBuf> {
    let Some(typed) = call.text("path").filter(|_| matches!(call.tool, "edit" | "write")) else { return Vec::new() };
    let is_odd_space = |c| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}');
    let typed = typed.strip_prefix('@').unwrap_or(typed).replace(is_odd_space, " ");
    vec![call.resolve(typed.strip_prefix("file://").map_or_else(|| with_home(&typed), decoded))]
}

fn with_home(path: &str) -> PathBuf {
    let inside = Path::new(path).strip_prefix("~").ok();
    inside.zip(env_path("HOME")).map_or_else(|| path.into(), |(inside, home)| home.join(inside))
}

fn decoded(path: &str) -> PathBuf {
    percent_decode_str(path).decode_utf8().as_deref().unwrap_or(path).into()
}

/// The paths that a patch adds, updates, deletes or moves to.
fn patched(patch: &str) -> impl Iterator<Item = &str> {
    let mut is_in_update = false;
    patch.lines().filter_map(move |line| {
        // A heading may be indented, except where that would make it a line of context.
        let line = if is_in_update { line } else { line.trim_start() };
        let (action, path) = line.strip_prefix("*** ")?.split_once(':')?;
        is_in_update = matches!(action, "Update File" | "Move to");
        (is_in_update || matches!(action, "Add File" | "Delete File")).then(|| path.trim())
    })
}

/// Where Gemini CLI's `replace` finds no file, it edits the one nearby whose path ends as it was told.
fn files_ending_in(top: &Path, end: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = VecDeque::from([top.to_owned()]);
    for _ in 0..MOST_SEARCHED {
        let Some(folder) = folders.pop_front() else { break };
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.extend(Some(entry.path()).filter(|path| path.ends_with(end)));
            } else if entry.file_name() != ".git" && entry.file_name() != "node_modules" {
                folders.push_back(entry.path());
            }
        }
    }
    found
}
