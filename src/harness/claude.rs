//! Claude Code. Its hooks come as a plugin, since a second `--settings` would replace the first.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use smalltalk_store::env_path;
use smalltalk_store::text::shell_path;

use super::arguments::Arguments;
use super::change::Change;
use super::description::{Event, Form, Harness, Hook, Wiring, own_folder};
use super::launch::{COMMANDS, Launch, Plan};
use super::notices::Listener;
use super::opening::{Opening, TWO_PROMPTS, is_below, is_written};
use super::server::server_name;
use crate::settings::json_file::{Dialect, peek};

const APPEND: &[&str] = &["--append-system-prompt"];
const SETTINGS: &str = ".claude/settings.local.json";

pub const CLAUDE: Harness = Harness {
    name: "claude-code",
    program: "claude",
    package: "@anthropic-ai/claude-code",
    program_folders: &["/claude/versions/", "/claude-code/", "/claude-agent-sdk/"],
    user_settings: || Ok(std::path::absolute(SETTINGS)?),
    usual_settings: SETTINGS,
    project_settings: SETTINGS,
    skills: |project| match project {
        Some(project) => Ok(project.join(".claude/skills")),
        None => Ok(own_folder("CLAUDE_CONFIG_DIR", ".claude")?.join("skills")),
    },
    advice: "Set ST_AGENT. To use the tools of `st init` unasked, allow mcp__st in /permissions.",
    wiring: Wiring::Json { dialect: Dialect::Strict, server: None },
    // Only a hook in the background can start a turn, and only one that Claude Code waits for precedes the first step.
    hooks: &[
        Hook::new("SessionStart", Event::IdleAtStart, Form::Wake, "session-start.sh", "claude-wake --backlog"),
        Hook::new(
            "SessionStart",
            Event::SessionStarts,
            Form::Context,
            "session-start.sh --context",
            "event SessionStart",
        ),
        Hook::new("PreToolUse", Event::BeforeEdit, Form::Denial, "before-edit.sh", "claude-before-edit")
            .for_tools("Edit|MultiEdit|NotebookEdit|Write"),
        Hook::new("PreCompact", Event::BeforeCompaction, Form::Silent, "pre-compact.sh", "event PreCompact"),
        Hook::new("", Event::BeforeCompaction, Form::Silent, "pre-compact.impl.sh", "event PreCompact"),
        Hook::new("StopFailure", Event::TurnFails, Form::Silent, "stop-failure.sh", "event StopFailure"),
        Hook::new("PostToolUse", Event::AfterTool, Form::Context, "after-tool.sh", "event PostToolUse"),
        Hook::new("Stop", Event::Idle, Form::Wake, "wake.sh", "claude-wake"),
        Hook::new("StopFailure", Event::Idle, Form::Wake, "wake.sh", "claude-wake"),
        Hook::new("UserPromptSubmit", Event::TurnStarts, Form::Silent, "prompt.sh", "claude-prompt"),
        Hook::new("UserPromptSubmit", Event::Listens, Form::Wake, "listen.sh", "claude-listen"),
        Hook::new("PermissionRequest", Event::DialogOpens, Form::Silent, "dialog.sh", "claude-dialog"),
        Hook::new("Notification", Event::DialogOpens, Form::Silent, "dialog.sh", "claude-dialog"),
        Hook::new("PostToolUseFailure", Event::DialogCloses, Form::Silent, "answered.sh", "claude-answered"),
        Hook::new("SubagentStop", Event::DialogCloses, Form::Silent, "answered.sh", "claude-answered"),
        Hook::new("SessionEnd", Event::SessionEnds, Form::Silent, "session-end.sh", "claude-session-end"),
    ],
    interpret,
    edited: super::edits::claude,
    shows_failures: false,
    launch_gives_briefing: true,
    opening: Opening {
        chosen: |own| own.choose(&["-c", "--continue", "-r", "--resume", "--from-pr", "--teleport"], &["--session-id"]),
        is_kept: |_, file| {
            file.is_some_and(|file| is_written(file) && is_below(file, own_folder("CLAUDE_CONFIG_DIR", ".claude")))
        },
        resume: |arguments, id, _| arguments.add_flag("--resume", id),
        prompt,
        keeps_instructions: true,
    },
    plan,
};

/// Claude Code would drop the second prompt without a word. A word after a flag may be its value, and passes.
fn prompt(arguments: &mut Arguments, text: &str) -> Result<()> {
    let words = Vec::from_iter(arguments.words());
    let takes_no_value = |word: &str| ["-p", "--print"].contains(&word) || word.starts_with("--") && word.contains('=');
    let is_operand = |at: usize| !words[at].starts_with('-') && (at == 0 || takes_no_value(words[at - 1]));
    ensure!(!(0..words.len()).any(is_operand) && arguments.0.len() <= words.len() + 1, TWO_PROMPTS);
    arguments.add_operand(text);
    Ok(())
}

fn interpret(event: Event, details: &Value, _: &Listener) -> Result<Option<Event>> {
    let is_headless = std::env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|way| way.starts_with("sdk"));
    Ok(match event {
        // `claude -p` would wait for the hook, and then print a second answer.
        Event::Idle | Event::IdleAtStart | Event::Listens if is_headless => None,
        // A compaction starts a session too, but that has heard of its mail.
        Event::IdleAtStart if details["source"] == "compact" => Some(Event::Idle),
        Event::TurnFails if env_path("ST_AGENT").is_none() => None,
        Event::DialogOpens => match details["notification_type"].as_str() {
            None | Some("permission_prompt" | "elicitation_dialog" | "elicitation_url_dialog") => Some(event),
            Some("elicitation_response" | "elicitation_complete") => Some(Event::DialogCloses),
            Some(_) => None,
        },
        Event::DialogCloses if details["is_interrupt"] == true => Some(Event::TurnInterrupted),
        _ => Some(event),
    })
}

fn plan(claude: &Harness, launch: &Launch) -> Result<Plan> {
    let folder = &launch.folder;
    let plugin = launch.file("claude")?;
    let name = server_name(&server_lists(launch)?);
    // Ours stands in for the entry of `st init`, which the user's flag may want as a channel.
    let channel = launch.arguments.has(&["--dangerously-load-development-channels"]).then_some("--channel");
    let flags = Value::from_iter(["mcp", "--all-tools"].into_iter().chain(channel));
    let server = json!({"mcpServers": {name: {"command": launch.st, "args": flags, "env": {"ST_LAUNCH": "claude"}}}});

    let pattern: String =
        folder.chars().flat_map(|c| "\\*?[]".contains(c).then_some('\\').into_iter().chain([c])).collect();
    let files = if launch.has_desk {
        format!("Edit(/{pattern}/**)")
    } else {
        format!("Read(/{pattern}/{}/**)", launch.listener.agent)
    };
    let rules = [format!("mcp__{name}"), files].into_iter().chain(COMMANDS.map(|command| format!("Bash({command}:*)")));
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
    // An earlier release's scripts do not all give way to a launch, and would report an API error a second time.
    let mut files = if claude.folder()?.is_dir() { claude.file_changes()? } else { Vec::new() };
    files.push(Change::json(plugin.join(".claude-plugin/plugin.json"), &json!({"name": "smalltalk"})));
    files.push(Change::json(plugin.join("hooks/hooks.json"), &json!({"hooks": claude.launch_hooks(launch, "")})));
    Ok(Plan {
        arguments,
        late_arguments: vec![format!("--append-system-prompt={instructions}")],
        late_place: launch.arguments.end_of(APPEND),
        files,
        notes: trust.into_iter().collect(),
        is_headless: launch.arguments.has(&["-p", "--print"]),
        ..Plan::default()
    })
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
