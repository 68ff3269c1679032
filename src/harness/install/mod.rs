//! `st hooks install`: the hook files of a harness, and the settings that wire them in.

mod json;
mod place;
mod toml;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value, json};

use super::change::{Change, Content};
use super::description::{Form, Harness, Wiring};
use crate::settings::{json_file, user_file};
use place::Place;

const SKILL: &str = include_str!("../../../scripts/hooks/SKILL.md");
/// How the loaders begin.
const LOADER_MARK: &str = "// Written by `st hooks install`.";

impl Harness {
    /// What installing would change, the settings last.
    pub fn changes(&self, project: Option<&Path>) -> Result<Vec<Change>> {
        project.map(user_file::require_folder).transpose()?;
        let path = match project {
            Some(project) => std::path::absolute(project.join(self.project_settings))?,
            None => (self.user_settings)()?,
        };
        // The usual settings of Claude Code are those of the project in this folder.
        let is_for_project = project.is_some() || self.usual_settings == self.project_settings;
        let place = Place { harness: self, folder: self.folder()?, is_for_project };
        let mut changes = self.file_changes()?;
        let skill = std::path::absolute((self.skills)(project)?.join("smalltalk/SKILL.md"))?;
        changes.extend(Change::shipped(skill, SKILL.into())?);

        let text = user_file::read(&path)?.unwrap_or_default();
        let refuse = |flaw| anyhow!("{}: {flaw}; it was left as it is, so mend it and try again", path.display());
        let content = match self.wiring {
            Wiring::Json { dialect, .. } => {
                let old = dialect.parse(&text).map_err(|flaw| json_file::invalid(&path, flaw))?.unwrap_or_default();
                let new = json::merged(old.clone(), &place).map_err(refuse)?;
                (new != old).then(|| dialect.edit(&text, &new)).transpose()?.map(Content::Text)
            }
            Wiring::Toml => toml::merged(&text, &place).map_err(refuse)?.map(Content::Text),
            Wiring::Module { name, loader, .. } => link_or_loader(&path, &text, name, loader, &place)?,
        };
        changes.extend(content.map(|content| Change { path, content }));
        Ok(changes)
    }

    /// The hook files that are missing or out of date.
    pub(super) fn file_changes(&self) -> Result<Vec<Change>> {
        let folder = self.folder()?;
        let scripts = self.scripts().into_iter().map(|name| (name, self.script(name)));
        let change = |(name, text)| Change::shipped(folder.join::<&str>(name), text).transpose();
        scripts.chain(self.example()?).filter_map(change).collect()
    }

    /// Where the files are and how to wire them, as `st hooks path --json` prints it.
    pub fn describe(&self) -> Result<Value> {
        let folder = self.folder()?;
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let scripts = Vec::from_iter(self.scripts().into_iter().map(|name| {
            let path = folder.join(name);
            json!({"name": name, "path": path.to_string_lossy(), "role": self.role(name), "present": path.is_file()})
        }));
        let mut found = json!({
            "family": self.name,
            "hooksDir": folder.to_string_lossy(),
            "stBin": std::env::current_exe().ok().map(text),
            "scriptsPresent": scripts.iter().all(|script| script["present"] == true),
            "scripts": scripts,
            "settingsTarget": self.usual_settings,
            "note": format!("`st hooks install --for {}` writes these files and wires them in. {}", self.name, self.advice),
        });
        if let Some((name, _)) = self.example()? {
            found["exampleConfig"] = text(folder.join(name)).into();
        }
        if let Wiring::Json { .. } = self.wiring {
            let place = Place { harness: self, folder, is_for_project: false };
            found["settings"] = json::merged(Map::new(), &place)?.into();
        }
        Ok(found)
    }

    fn scripts(&self) -> Vec<&'static str> {
        if let Wiring::Module { name, .. } = self.wiring {
            return vec![name];
        }
        let mut names = Vec::from_iter(self.hooks.iter().map(|hook| hook.script_and_flag().0));
        names.dedup();
        names
    }

    fn role(&self, script: &str) -> String {
        let hook = self.hooks.iter().find(|hook| hook.script_and_flag().0 == script);
        match hook.map(|hook| (hook.on, hook.command)) {
            Some(("", command)) => format!("runs `st hooks run {command}`"),
            Some((on, command)) => format!("{on}: runs `st hooks run {command}`"),
            None => "a module that announces new mail and adds the message tools".into(),
        }
    }

    /// A script only calls `st`. It does nothing without an agent, or under `st launch`, which wires the same hooks.
    fn script(&self, name: &str) -> String {
        if let Wiring::Module { text, .. } = self.wiring {
            return text.into();
        }
        let program = self.program;
        let mut text = format!(
            "#!/bin/sh\n# Written by `st hooks install`. `st launch` wires the same hook itself.\n\
             [ -n \"$ST_AGENT$ST_IDENTITY\" ] && [ \"$ST_LAUNCH\" != {program} ] || exit 0\n"
        );
        let mut hooks = Vec::from_iter(self.hooks.iter().filter(|hook| hook.script_and_flag().0 == name));
        hooks.dedup_by_key(|hook| hook.script);
        hooks.sort_by_key(|hook| hook.script == name);
        if hooks.iter().any(|hook| hook.form != Form::Silent) {
            text += r#"command -v "${ST_BIN:-st}" >/dev/null || "#;
            text += &format!("{{ echo 'st-{program}-hook: st not on PATH' >&2; exit 1; }}\n");
        }
        for hook in hooks {
            let call = format!(r#""${{ST_BIN:-st}}" hooks run {}"#, hook.command);
            text += &match hook.script_and_flag().1 {
                _ if hook.form == Form::Silent => format!("{call} >/dev/null 2>&1 || :\n"),
                "" => format!("exec {call}\n"),
                flag => format!("[ \"$1\" != {flag} ] || exec {call}\n"),
            };
        }
        text
    }

    /// The name and the text of example settings.
    fn example(&self) -> Result<Option<(&'static str, String)>> {
        Ok(match self.wiring {
            Wiring::Json { .. } => None,
            Wiring::Module { example, .. } => example.map(|text| ("settings.example.json", text.into())),
            Wiring::Toml => {
                let place = Place { harness: self, folder: self.folder()?, is_for_project: false };
                let heading = format!("# For {}.\n# {}\n\n", self.usual_settings, self.advice);
                toml::merged("", &place)?.map(|settings| ("config.toml.example", heading + &settings))
            }
        })
    }
}

/// A link to the module, or for a project a file that finds it, so that one later install updates them all.
fn link_or_loader(path: &Path, text: &str, name: &str, loader: &'static str, place: &Place) -> Result<Option<Content>> {
    let link = fs::read_link(path).ok();
    let text = if link.is_some() { "" } else { text };
    let is_ours = text.starts_with(LOADER_MARK)
        || link.as_ref().is_some_and(|target| place.is_named_in(&target.to_string_lossy(), name));
    if !is_ours && path.symlink_metadata().is_ok() {
        bail!("{} was not put there by st; it was left as it is, so move it away and try again", path.display())
    }
    if place.is_for_project {
        return Ok((text.replace('\r', "") != loader).then_some(Content::Loader(loader)));
    }
    let module = place.folder.join(name);
    Ok((link.as_ref() != Some(&module)).then_some(Content::Link(module)))
}
