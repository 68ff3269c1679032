//! The direction of imports. A top-level module may use only those that come before it in its crate's list.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

/// Each crate's source folder, and its modules from the bottom up.
const CRATES: &[(&str, &str)] = &[
    (
        "store/src",
        "sys text model dir staged local header store cache status suspicion mounts environment violations holds mail resources tasks \
         journal context compose publish send watch claims threads lookup rows waits audit overview replica client",
    ),
    (
        "src",
        "sys background output exit signal args identity input locate presence user_file json_file launchd unit plugin daemon tidy persona sync \
         harness mcp ding top doctor cli",
    ),
    (
        "mount/src",
        "sys model identity rules slow tree report delivery kernel_cache drafts views fs server mountpoint fuse",
    ),
];

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then_some(path)),
    }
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
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: String = code.filter(|line| !line.trim_start().starts_with("//")).collect();
            let code = code.replace(&"super::".repeat(modules.len()), "crate::");
            for name in code.split("crate::").skip(1).flat_map(first_names) {
                if rank(name).or_else(|| rank(exporter(name)?)) > Some(own) {
                    faults.push(format!("{folder}/{path} uses {name}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
