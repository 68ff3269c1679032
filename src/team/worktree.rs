//! An agent's own git worktree and branch. They are made once, and never deleted.
//!
//! They lie inside the repository's folder, where a harness's trust in that folder covers them, and are hidden from git.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, Error};

const FOLDER: &str = ".st-worktrees";

pub struct Worktree {
    /// The top of the working tree that it is made from.
    top: PathBuf,
    /// The way from a top to the agent's `dir`.
    inside: PathBuf,
    path: PathBuf,
    branch: String,
}

impl Worktree {
    /// The worktree of `agent`, of the repository that holds `dir`. Changes nothing.
    pub fn plan(dir: &Path, agent: &Agent) -> Result<Self> {
        let top = git(dir, &["rev-parse", "--show-toplevel"]);
        let top = PathBuf::from(top.with_context(|| format!("a worktree needs a repository at {}", shell_path(dir)))?);
        ensure!(
            git(dir, &["rev-parse", "--verify", "HEAD"]).is_ok(),
            "a worktree starts from a commit, and {} has none; commit something first",
            shell_path(&top)
        );
        let branch = format!("st/{agent}");
        let is_valid = git(dir, &["check-ref-format", "--branch", &branch]).is_ok();
        ensure!(is_valid, "git takes no branch called {branch}; rename the agent");
        let inside = dir.strip_prefix(&top).unwrap_or(Path::new("")).into();
        Ok(Self { path: top.join(FOLDER).join(agent.as_str()), top, inside, branch })
    }

    /// Makes it if need be, and returns the folder in which its agent works.
    pub fn make(&self) -> Result<PathBuf> {
        let folder = self.top.join(FOLDER);
        let hidden = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(".gitignore"), "*\n"));
        hidden.map_err(|cause| Error::io("write in", &folder, cause))?;
        let path = self.path.to_str().context("the repository's path is not plain text; move it")?;
        if !self.path.join(".git").exists() {
            if !self.path.exists() {
                // Its folder may have been deleted behind git's back, and git then refuses the path and the branch.
                _ = git(&self.top, &["worktree", "remove", path]);
            }
            match git(&self.top, &["rev-parse", "--verify", &format!("refs/heads/{}", self.branch)]) {
                Ok(_) => git(&self.top, &["worktree", "add", "--quiet", path, &self.branch])?,
                Err(_) => git(&self.top, &["worktree", "add", "--quiet", "-b", &self.branch, path])?,
            };
        }
        let dir = self.path.join(&self.inside).components().collect();
        fs::create_dir_all(&dir).map_err(|cause| Error::io("create", &dir, cause))?;
        Ok(dir)
    }
}

/// The place that `folder` stands for, if it is in an agent's worktree. That has a copy of the team's file, which is
/// not another team's.
pub fn original(folder: &Path) -> PathBuf {
    let worktree = folder.ancestors().find(|path| path.parent().is_some_and(|parent| parent.ends_with(FOLDER)));
    let mapped = worktree.and_then(|path| Some(path.parent()?.parent()?.join(folder.strip_prefix(path).ok()?)));
    mapped.map_or(folder.into(), |path| path.components().collect())
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new("git").current_dir(folder).args(arguments).stdin(Stdio::null()).output();
    let output = output.context("cannot run git; install it")?;
    ensure!(output.status.success(), "git says: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into())
}
