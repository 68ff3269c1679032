//! Installing a family's hooks. Everything is worked out before anything is written.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use smalltalk_store::Error;

use super::{Family, codex, json_settings, runs_script};
use crate::user_file;

const SKILL: &str = include_str!("../../scripts/hooks/SKILL.md");

/// One file that differs from what it should be.
pub struct Change {
    pub path: PathBuf,
    content: Content,
}

enum Content {
    Shipped(&'static str),
    Text(String),
    Link(PathBuf),
}

impl Family {
    /// What installing would change, the settings last.
    pub fn changes(self, project: Option<&Path>) -> Result<Vec<Change>> {
        project.map(user_file::require_folder).transpose()?;
        let (folder, settings) = (self.folder()?, self.settings(project)?);
        let mut changes = self.file_changes()?;
        changes.extend(Change::shipped(self.skill(project)?, SKILL)?);
        let wiring = match self {
            Self::ClaudeCode | Self::Gemini => json_settings::wire(self, &settings, &folder)?.map(Content::Text),
            Self::Codex => codex::wire(&settings, &folder)?.map(Content::Text),
            Self::Pi | Self::Opencode => self.link(&settings)?,
        };
        changes.extend(wiring.map(|content| Change { path: settings, content }));
        Ok(changes)
    }

    /// The same for the hook files alone.
    pub fn file_changes(self) -> Result<Vec<Change>> {
        let folder = self.folder()?;
        self.files().iter().filter_map(|file| Change::shipped(folder.join(file.name), file.text).transpose()).collect()
    }

    /// A link, so that one later install updates every project.
    fn link(self, path: &Path) -> Result<Option<Content>> {
        let module = self.module()?;
        match fs::read_link(path) {
            Ok(target) if target == module => Ok(None),
            Ok(target) if runs_script(&target.to_string_lossy(), self, self.files()[0].name) => {
                Ok(Some(Content::Link(module)))
            }
            _ if path.symlink_metadata().is_err() => Ok(Some(Content::Link(module))),
            _ => {
                bail!("{} was not put there by st; it was left as it is, so move it away and try again", path.display())
            }
        }
    }
}

impl Change {
    pub fn text(path: PathBuf, text: String) -> Self {
        Self { path, content: Content::Text(text) }
    }

    /// The text, unless it is the same for everyone.
    pub fn generated(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    fn shipped(path: PathBuf, text: &'static str) -> Result<Option<Self>> {
        let can_run = fs::metadata(&path).is_ok_and(|meta| meta.permissions().mode() & 0o100 != 0);
        let differs = user_file::read(&path)?.is_none_or(|old| old != text) || text.starts_with("#!") && !can_run;
        Ok(differs.then_some(Self { path, content: Content::Shipped(text) }))
    }

    pub fn apply(&self) -> Result<()> {
        let path = &self.path;
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
        }
        match &self.content {
            Content::Shipped(text) => user_file::replace_with_mode(path, text, text.starts_with("#!").then_some(0o755)),
            Content::Text(text) => user_file::replace(path, text),
            Content::Link(target) => {
                if path.is_symlink() {
                    fs::remove_file(path).map_err(|cause| Error::io("replace", path, cause))?;
                }
                Ok(symlink(target, path).map_err(|cause| Error::io("create", path, cause))?)
            }
        }
    }
}
