//! A file that an install or a launch will write. Both work everything out before they write anything.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use smalltalk_store::Error;

use crate::settings::user_file;

pub struct Change {
    pub path: PathBuf,
    pub content: Content,
}

pub enum Content {
    /// A hook file or a skill. One that starts with `#!` is made executable.
    Shipped(String),
    /// Settings, which `st launch --print` shows.
    Text(String),
    Link(PathBuf),
    Loader(&'static str),
}

impl Change {
    pub fn text(path: PathBuf, text: String) -> Self {
        Self { path, content: Content::Text(text) }
    }

    pub fn json(path: PathBuf, content: &Value) -> Self {
        Self::text(path, format!("{content:#}\n"))
    }

    /// There is no change if the file is already as it should be.
    pub fn shipped(path: PathBuf, text: String) -> Result<Option<Self>> {
        let can_run = fs::metadata(&path).is_ok_and(|meta| meta.permissions().mode() & 0o100 != 0);
        let differs = user_file::read(&path)?.is_none_or(|old| old != text) || text.starts_with("#!") && !can_run;
        Ok(differs.then_some(Self { path, content: Content::Shipped(text) }))
    }

    pub fn settings_text(&self) -> &str {
        if let Content::Text(text) = &self.content { text } else { "" }
    }

    pub fn apply(&self) -> Result<()> {
        let path = &self.path;
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
        }
        let remove = || match fs::remove_file(path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::io("replace", path, cause).into()),
            _ => anyhow::Ok(()),
        };
        match &self.content {
            Content::Shipped(text) => user_file::replace_with_mode(path, text, text.starts_with("#!").then_some(0o755)),
            Content::Text(text) => user_file::replace(path, text),
            Content::Link(target) => {
                remove()?;
                Ok(symlink(target, path).map_err(|cause| Error::io("create", path, cause))?)
            }
            // Writing through a link would overwrite the module.
            Content::Loader(text) => remove().and_then(|()| user_file::replace(path, text)),
        }
    }
}
