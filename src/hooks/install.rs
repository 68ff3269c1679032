//! Installing a family's hooks. Everything is worked out before anything is written.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use smalltalk_store::Error;

use super::{Family, Place, codex, json_settings, runs_script};
use crate::user_file;

const SKILL: &str = include_str!("../../scripts/hooks/SKILL.md");
/// How the loaders begin.
const LOADER_MARK: &str = "// Written by `st hooks install`.";

/// One file that differs from what it should be.
pub struct Change {
    pub path: PathBuf,
    content: Content,
}

enum Content {
    Shipped(&'static str),
    Text(String),
    Link(PathBuf),
    Loader(&'static str),
}

impl Family {
    /// What installing would change, the settings last.
    pub fn changes(self, project: Option<&Path>) -> Result<Vec<Change>> {
        project.map(user_file::require_folder).transpose()?;
        let settings = self.settings(project)?;
        let is_for_project = project.is_some() || self == Self::ClaudeCode;
        let place = Place { family: self, folder: self.folder()?, is_for_project };
        let mut changes = self.file_changes()?;
        changes.extend(Change::shipped(self.skill(project)?, SKILL)?);
        let wiring = match self {
            Self::ClaudeCode | Self::Gemini => json_settings::wire(&settings, &place)?.map(Content::Text),
            Self::Codex => codex::wire(&settings, &place)?.map(Content::Text),
            Self::Pi | Self::Opencode => self.module_at(&settings, is_for_project)?,
        };
        changes.extend(wiring.map(|content| Change { path: settings, content }));
        Ok(changes)
    }

    /// The same for the hook files alone.
    pub fn file_changes(self) -> Result<Vec<Change>> {
        let folder = self.folder()?;
        self.files().iter().filter_map(|file| Change::shipped(folder.join(file.name), file.text).transpose()).collect()
    }

    /// A link, or for a project a file that finds the module, so that one later install updates them all.
    fn module_at(self, path: &Path, is_for_project: bool) -> Result<Option<Content>> {
        let link = fs::read_link(path).ok();
        let text = user_file::read(path)?.filter(|_| link.is_none()).unwrap_or_default();
        let is_ours = text.starts_with(LOADER_MARK)
            || link.as_ref().is_some_and(|target| runs_script(&target.to_string_lossy(), self, self.files()[0].name));
        if !is_ours && path.symlink_metadata().is_ok() {
            bail!("{} was not put there by st; it was left as it is, so move it away and try again", path.display())
        }
        if is_for_project {
            let loader =
                if self == Self::Pi { include_str!("loader-pi.js") } else { include_str!("loader-opencode.js") };
            return Ok((text.replace('\r', "") != loader).then_some(Content::Loader(loader)));
        }
        let module = self.module()?;
        Ok((link.as_ref() != Some(&module)).then_some(Content::Link(module)))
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
                remove(path)?;
                Ok(symlink(target, path).map_err(|cause| Error::io("create", path, cause))?)
            }
            // Writing through a link would overwrite the module.
            Content::Loader(text) => remove(path).and_then(|()| user_file::replace(path, text)),
        }
    }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::io("replace", path, cause).into()),
        _ => Ok(()),
    }
}
