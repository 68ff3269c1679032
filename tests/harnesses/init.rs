//! `st init`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::json;
use crate::support::{Run, Sandbox, names_in};

#[test]
fn it_writes_what_it_would_print_and_a_second_run_changes_nothing() {
    let sandbox = Sandbox::new();
    let printed = sandbox.st(&["init", "--print"]).run().ok();
    assert!(names_in(&sandbox.home).is_empty());
    let entry = json!({"type": "stdio", "command": "st", "args": ["mcp", "--channel"], "env": {}});
    assert_eq!(printed, format!("{:#}\n", json!({"mcpServers": {"st": entry}})));

    let ran = sandbox.st(&["init"]).run();
    assert_eq!(
        (ran.ok(), ran.stderr),
        (String::new(), format!("st init: wrote {}/.mcp.json\n", sandbox.home.display()))
    );
    assert_eq!(sandbox.get(".mcp.json"), printed);

    let compact = json(&printed).to_string();
    sandbox.put(".mcp.json", &compact);
    sandbox.st(&["init"]).run().fails(0, "already has matching st entry");
    assert_eq!(sandbox.get(".mcp.json"), compact);
    assert_eq!((names_in(&sandbox.home), sandbox.names("")), (vec![".mcp.json".into()], vec![]));
}

#[test]
fn other_keys_their_order_the_permissions_and_a_symlink_are_kept() {
    let sandbox = Sandbox::new();
    let real = sandbox.put("dotfiles/mcp", r#"{"z":0.30000000000000004,"mcpServers":{"y":{"b":1,"a":2}},"a":[]}"#);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&real, sandbox.home.join(".mcp.json")).unwrap();

    sandbox.st(&["init", "--no-channel"]).run().fails(0, "added st entry to existing");
    let merged = json(&sandbox.get("dotfiles/mcp")).to_string();
    assert!(merged.starts_with(r#"{"z":0.30000000000000004,"mcpServers":{"y":{"b":1,"a":2},"st":{"#), "{merged}");
    assert!(merged.ends_with(r#""args":["mcp"],"env":{}}},"a":[]}"#), "{merged}");
    assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o600);

    sandbox.put("other/.mcp.json", r#"{"mcpServers":[1]}"#);
    sandbox.st(&["init", "other"]).run().fails(0, "added st entry");
    assert_eq!(json(&sandbox.get("other/.mcp.json"))["mcpServers"]["st"]["type"], "stdio");
}

#[test]
fn a_different_entry_is_replaced_only_on_yes_or_force() {
    let sandbox = Sandbox::new();
    let (old, new) = (r#"{"mcpServers":{"st":{"old":1}}}"#, sandbox.st(&["init", "--print"]).run().ok());
    for (answer, is_yes) in [("", false), ("n\n", false), ("\ny\n", false), ("y\n", true), ("Yes", true)] {
        sandbox.put(".mcp.json", old);
        let ran = sandbox.st(&["init"]).run_with(answer);
        ran.fails(0, "Overwrite? [y/N] ");
        ran.fails(0, if is_yes { "st init: overwrote divergent st entry in" } else { "st init: skipped" });
        assert_eq!(sandbox.get(".mcp.json"), if is_yes { &new } else { old });
    }
    sandbox.put(".mcp.json", old);
    assert!(!sandbox.st(&["init", "--force"]).run().stderr.contains("Overwrite?"));
    assert_eq!(sandbox.get(".mcp.json"), new);
}

#[test]
fn an_entry_with_this_machines_path_is_replaced_unasked_and_a_missing_st_is_named() {
    let sandbox = Sandbox::new();
    let new = sandbox.st(&["init", "--print"]).run().ok();
    let mut old = json(&new);
    old["mcpServers"]["st"]["command"] = json!(fs::canonicalize(crate::support::binary()).unwrap());
    sandbox.put(".mcp.json", old.to_string());
    sandbox.st(&["init"]).env("PATH", "/nowhere").run().fails(0, "not on PATH");
    assert_eq!(sandbox.get(".mcp.json"), new);
}

#[test]
fn a_broken_file_or_a_missing_folder_is_an_error_even_with_force() {
    let sandbox = Sandbox::new();
    for broken in ["{", "[]", "null", "", "{} // Claude Code takes no comment."] {
        sandbox.put(".mcp.json", broken);
        sandbox.st(&["init", "--force"]).run().fails(1, "is not valid JSON");
        assert_eq!(sandbox.get(".mcp.json"), broken);
    }
    sandbox.st(&["init", "nowhere"]).run().fails(1, "target directory does not exist: ");
    assert_eq!(names_in(&sandbox.home), [".mcp.json"]);
}
