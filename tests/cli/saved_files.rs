//! Files that people keep, as Windows saves them.

use std::fs;

use crate::pair;

fn encodings(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{text}");
    let windows_1252 = text.chars().map(|character| u8::try_from(character).unwrap()).collect();
    [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows_1252, marked.into()]
}

#[test]
fn a_harnesss_settings_keep_their_text_in_any_encoding() {
    for (file, text, verb) in [
        (".mcp.json", "{\"note\": \"café\"}\r\n", "init"),
        (".claude/settings.local.json", "{\"note\": \"café\"}\r\n", "hooks install"),
        (".codex/config.toml", "note = \"café\"\r\n", "hooks install --for codex"),
    ] {
        for bytes in encodings(text) {
            let sandbox = pair();
            let path = sandbox.home.join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, bytes).unwrap();
            sandbox.run("alice", verb).ok();
            let after = fs::read_to_string(path).unwrap();
            assert!(after.contains("\"café\"") && after.len() > 2 * text.len(), "{after}");
        }
    }
}

#[test]
fn working_notes_reach_a_hook_in_any_encoding() {
    let sandbox = pair();
    for bytes in encodings("café\n") {
        sandbox.write("alice/context/now.md", bytes);
        assert!(sandbox.run("alice", "hooks run context").ok().contains(">\ncafé\n</context>"));
    }
}
