//! Our MCP server, as a harness's settings name it.

use std::path::Path;

use serde_json::Value;

/// What the MCP server needs from a harness that passes on only the variables that it is told to.
pub const SERVER_VARIABLES: [&str; 7] =
    ["ST_ROOT", "ST_AGENT", "ST_DESK", "ST_MOUNT", "ST_LAUNCH", "ST_FSYNC", "XDG_STATE_HOME"];

/// Whether an entry among a harness's MCP servers runs `st mcp`.
pub fn is_our_server(entry: &Value) -> bool {
    entry["args"][0] == "mcp" && entry["command"].as_str().is_some_and(|program| Path::new(program).ends_with("st"))
}

/// What to call our MCP server, so that it neither hides another in these settings nor lends it our approval.
pub fn server_name<'a>(settings: impl IntoIterator<Item = &'a Value>) -> &'static str {
    let mut entries = settings.into_iter().filter_map(|settings| settings["mcpServers"].get("st"));
    if entries.all(is_our_server) { "st" } else { "smalltalk" }
}
