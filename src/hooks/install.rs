//! Installing a family's hooks. Everything is worked out before anything is written.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use smalltalk_store::Error;

use super::{Family, claude, codex, runs_script};
use crate::user_file;

const PI_EXTENSION: &str = "smalltalk.ts";

/// One file that differs from what it should be.
pub struct Change {
    pub path: PathBuf,
    content: Content,
}

enum Content {
    Text { text: String, mode: Option<u32> },
    Link(PathBuf),
}

impl Family {
    /// What installing would change, the settings last.
    pub fn changes(self, project: Option<&Path>) -> Result<Vec<Change>> {
        project.map(user_file::require_folder).transpose()?;
        let (folder, settings) = (self.folder()?, self.settings(project)?);
        let mut changes = Vec::new();
        for file in self.files() {
            let (path, is_program) = (folder.join(file.name), file.text.starts_with("#!"));
            let can_run = fs::metadata(&path).is_ok_and(|meta| meta.permissions().mode() & 0o100 != 0);
            if user_file::read(&path)?.is_none_or(|text| text != file.text) || is_program && !can_run {
                let content = Content::Text { text: file.text.into(), mode: is_program.then_some(0o755) };
                changes.push(Change { path, content });
            }
        }
        let text = |text| Content::Text { text, mode: None };
        let wiring = match self {
            Self::ClaudeCode => claude::wire(&settings, &folder)?.map(text),
            Self::Codex => codex::wire(&settings, &folder)?.map(text),
            Self::Pi => link_extension(&settings, folder.join(PI_EXTENSION))?,
        };
        changes.extend(wiring.map(|content| Change { path: settings, content }));
        Ok(changes)
    }
}

/// A link, so that one later install updates every project.
fn link_extension(path: &Path, extension: PathBuf) -> Result<Option<Content>> {
    match fs::read_link(path) {
        Ok(target) if target == extension => Ok(None),
        Ok(target) if runs_script(&target.to_string_lossy(), Family::Pi, PI_EXTENSION) => {
            Ok(Some(Content::Link(extension)))
        }
        _ if path.symlink_metadata().is_err() => Ok(Some(Content::Link(extension))),
        _ => bail!("{} was not put there by st; it was left as it is, so move it away and try again", path.display()),
    }
}

impl Change {
    pub fn apply(&self) -> Result<()> {
        let path = &self.path;
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
        }
        match &self.content {
            Content::Text { text, mode } => user_file::replace_with_mode(path, text, *mode),
            Content::Link(target) => {
                if path.is_symlink() {
                    fs::remove_file(path).map_err(|cause| Error::io("replace", path, cause))?;
                }
                Ok(symlink(target, path).map_err(|cause| Error::io("create", path, cause))?)
            }
        }
    }
}
