//! Claude Code. Its hooks come as a plugin, since a second `--settings` would replace the first.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use smalltalk_store::env_path;
use smalltalk_store::text::shell_path;

use super::{COMMANDS, Harness, Launch, Plan, json_file, server_name};
use crate::json_file::{Dialect, peek};

/// In seconds, and just within what a timer in JavaScript can count.
const LONGEST_WAIT: u32 = 2_000_000;

const APPEND: &[&str] = &["--append-system-prompt"];

pub struct Claude;

impl Harness for Claude {
    fn package(&self) -> &'static str {
        "@anthropic-ai/claude-code"
    }

    fn plan(&self, launch: &Launch) -> Result<Plan> {
        let (folder, plugin) = (&launch.folder, launch.file("claude")?);
        let command = launch.hook_command("claude-wake");
        let wake =
            json!({"type": "command", "command": command, "async": true, "asyncRewake": true, "timeout": LONGEST_WAIT});
        let hooks = json!({"hooks": {
            "SessionStart": [{"hooks": [launch.hook("event SessionStart"), wake]}],
            "PostToolUse": [{"hooks": [launch.hook("event PostToolUse")]}],
            "Stop": [{"hooks": [wake]}],
            "StopFailure": [{"hooks": [wake]}],
        }});
        let name = server_name(&server_lists(launch)?);
        // Ours stands in for the entry of `st init`, which the user's flag may want as a channel.
        let channel = launch.arguments.has(&["--dangerously-load-development-channels"]).then_some("--channel");
        let flags = Value::from_iter(["mcp", "--all-tools"].into_iter().chain(channel));
        let server =
            json!({"mcpServers": {name: {"command": launch.st, "args": flags, "env": {"ST_LAUNCH": "claude"}}}});

        let pattern: String =
            folder.chars().flat_map(|c| "\\*?[]".contains(c).then_some('\\').into_iter().chain([c])).collect();
        let files = if launch.has_desk {
            format!("Edit(/{pattern}/**)")
        } else {
            format!("Read(/{pattern}/{}/**)", launch.agent)
        };
        let rules =
            [format!("mcp__{name}"), files].into_iter().chain(COMMANDS.map(|command| format!("Bash({command}:*)")));
        // With `=`, a flag that takes a list leaves the user's prompt alone.
        let mut arguments = Vec::from_iter(launch.has_desk.then(|| format!("--add-dir={folder}")));
        arguments.extend(rules.map(|rule| format!("--allowedTools={rule}")));
        arguments.push(format!("--mcp-config={server}"));
        arguments.push(format!("--plugin-dir={}", plugin.display()));
        // Only the last of these counts.
        let instructions = launch.briefing_after(launch.arguments.last(APPEND));
        let trust = Path::new(folder).parent().filter(|_| launch.has_desk).map(|mount| {
            format!(
                "Claude Code asks at each start whether to add the desk, until you have once run `claude` in {} and \
                 trusted that folder.",
                shell_path(mount)
            )
        });
        Ok(Plan {
            arguments,
            late_arguments: vec![format!("--append-system-prompt={instructions}")],
            late_place: launch.arguments.end_of(APPEND),
            files: vec![
                json_file(plugin.join(".claude-plugin/plugin.json"), &json!({"name": "smalltalk"})),
                json_file(plugin.join("hooks/hooks.json"), &hooks),
            ],
            notes: trust.into_iter().collect(),
            ..Plan::default()
        })
    }
}

/// Everything that may hold `mcpServers`: the user's state, the project's files, and the values of `--mcp-config`.
fn server_lists(launch: &Launch) -> Result<Vec<Value>> {
    let home = env_path("CLAUDE_CONFIG_DIR").or_else(|| env_path("HOME")).unwrap_or_default();
    let state = peek(&home.join(".claude.json"), Dialect::Strict);
    let mut lists = Vec::new();
    for folder in std::env::current_dir()?.ancestors() {
        lists.push(state["projects"][&*folder.to_string_lossy()].clone());
        lists.push(peek(&folder.join(".mcp.json"), Dialect::Strict));
    }
    lists.push(state);
    // The flag takes any number of files and texts.
    for word in launch.arguments.words().skip_while(|word| !word.starts_with("--mcp-config")) {
        let word = word.strip_prefix("--mcp-config=").unwrap_or(word);
        let is_file = Path::new(word).is_file();
        lists.push(if is_file {
            peek(word.as_ref(), Dialect::Strict)
        } else {
            serde_json::from_str(word).unwrap_or_default()
        });
    }
    Ok(lists)
}
