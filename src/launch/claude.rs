//! Claude Code. Its hooks come as a plugin, since a second `--settings` would replace the first.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use smalltalk_store::text::shell_path;

use super::{COMMANDS, Harness, Launch, Plan, json_file};

/// In seconds, and just within what a timer in JavaScript can count.
const LONGEST_WAIT: u32 = 2_000_000;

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
        let server = json!({"mcpServers": {"st": {"command": launch.st, "args": ["mcp", "--all-tools"]}}});

        let pattern: String =
            folder.chars().flat_map(|c| "\\*?[]".contains(c).then_some('\\').into_iter().chain([c])).collect();
        let rules = ["mcp__st".into()].into_iter().chain(launch.has_desk.then(|| format!("Edit(/{pattern}/**)")));
        let rules = rules.chain(COMMANDS.map(|command| format!("Bash({command}:*)")));
        // With `=`, a flag that takes a list leaves the user's prompt alone.
        let mut arguments = vec![format!("--add-dir={folder}")];
        arguments.extend(rules.map(|rule| format!("--allowedTools={rule}")));
        arguments.push(format!("--mcp-config={server}"));
        arguments.push(format!("--plugin-dir={}", plugin.display()));
        arguments.push(format!("--append-system-prompt={}", launch.briefing()));
        Ok(Plan {
            arguments,
            files: vec![
                json_file(plugin.join(".claude-plugin/plugin.json"), &json!({"name": "smalltalk"})),
                json_file(plugin.join("hooks/hooks.json"), &hooks),
            ],
            notes: vec![format!(
                "Claude Code asks at each start whether to add {}, until you have once run `claude` in {} and \
                 trusted that folder.",
                launch.folder_noun(),
                shell_path(Path::new(folder).parent().filter(|_| launch.has_desk).unwrap_or(folder.as_ref()))
            )],
            ..Plan::default()
        })
    }
}
