//! The direction of imports. A top-level module may use only those that come before it in its crate's list.
#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each crate's source folder, and its modules from the bottom up.
const CRATES: &[(&str, &str)] = &[
    (
        "store/src",
        "sys text model plan dir staged local header store records retirement cache violations versions status suspicion mounts environment holds homes activity teams mail resources tasks \
         journal context compose publish send watch queues threads lookup gate claims rows jobs waits work wakes needs audit overview replica client",
    ),
    (
        "src",
        "sys output process request settings agent service persona sync harness mcp ding notify team top doctor cli",
    ),
    (
        "mount/src",
        "sys wire model protocol logbook connection identity rules slow tree report delivery kernel_cache drafts views fs server mountpoint fuse keeper",
    ),
];

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter((path.is_file() && path.extension() == Some("rs".as_ref())).then_some(path)),
    }
}

/// A file without its comments and tests.
fn code_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    lines.filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of the path that `text` starts with, or of each path in its `{…}`.
fn first_names(text: &str) -> Vec<&str> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for part in text.split_inclusive(['{', '}', ',']) {
        if depth == 1 || depth == 0 && !text.starts_with('{') {
            names.extend(words(part).next());
        }
        depth += i32::from(part.ends_with('{')) - i32::from(part.ends_with('}'));
        if depth == 0 || !text.starts_with('{') {
            break;
        }
    }
    names
}

#[test]
fn imports_point_one_way() {
    let mut faults = Vec::new();
    for (folder, order) in CRATES {
        let top = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let root = fs::read_to_string(top.join("lib.rs")).or_else(|_| fs::read_to_string(top.join("main.rs"))).unwrap();
        let rank = |name: &str| order.split_whitespace().position(|module| module == name);
        let exports = root.split("\npub use ").skip(1).map(|export| export.split(';').next().unwrap());
        let exporter =
            |name: &str| words(exports.clone().find(|export| words(export).any(|word| word == name))?).next();
        for file in files(top.clone()) {
            let path = file.strip_prefix(&top).unwrap().to_str().unwrap();
            let modules: Vec<_> = path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
            if modules == ["lib"] || modules == ["main"] {
                continue;
            }
            let own = rank(modules[0]).unwrap_or_else(|| panic!("{folder}/{path}: give its module a place in CRATES"));
            let code = code_of(&file).replace(&"super::".repeat(modules.len()), "crate::");
            for name in code.split("crate::").skip(1).flat_map(first_names) {
                if rank(name).or_else(|| rank(exporter(name)?)) > Some(own) {
                    faults.push(format!("{folder}/{path} uses {name}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The modules of `folder` that the module `own` imports from, by their own names or through the folder's exports.
fn siblings_used(folder: &Path, own: &str, index: &str) -> BTreeSet<String> {
    let path_from_crate = format!("{}::", folder.file_name().unwrap().display());
    let mut used = BTreeSet::new();
    for file in [files(folder.join(own)), files(folder.join(own).with_extension("rs"))].concat() {
        let depth = file.strip_prefix(folder).unwrap().iter().filter(|part| *part != "mod.rs").count();
        let code = code_of(&file).replace(&format!("crate::{path_from_crate}"), &"super::".repeat(depth));
        for name in code.split(&format!("use {}", "super::".repeat(depth))).skip(1).flat_map(first_names) {
            let exporter = index.split("use ").skip(1).map(|export| export.split(';').next().unwrap());
            let exporter = exporter.filter(|export| words(export).skip(1).any(|word| word == name));
            used.extend(exporter.filter_map(|export| words(export).next()).chain([name]).map(String::from));
        }
    }
    used.retain(|name| name != own && index.contains(&format!("mod {name};")));
    used
}

#[test]
fn the_modules_of_a_folder_import_each_other_in_no_circle() {
    let tops = CRATES.iter().map(|(folder, _)| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    for index_file in tops.flat_map(files).filter(|file| file.ends_with("mod.rs")) {
        let folder = index_file.parent().unwrap();
        let index = fs::read_to_string(&index_file).unwrap();
        let modules = index.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'));
        let mut imports: BTreeMap<_, _> = modules.map(|own| (own, siblings_used(folder, own, &index))).collect();
        while let Some((&leaf, _)) =
            imports.iter().find(|(_, used)| used.iter().all(|name| !imports.contains_key(name.as_str())))
        {
            imports.remove(leaf);
        }
        assert!(imports.is_empty(), "{} has a circle among {imports:#?}", folder.display());
    }
}
