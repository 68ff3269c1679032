//! Wiring the hooks into the settings of Claude Code and Gemini CLI, which have one form.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::{Family, Place, SERVER_VARIABLES, runs_script};
use crate::json_file::{self, Dialect};
use crate::user_file;

const CONTEXT: &str = " --context";

/// An event, and the script that it runs.
type Hook = (&'static str, &'static str);

fn hooks(family: Family) -> &'static [Hook] {
    match family {
        Family::ClaudeCode => &[
            ("SessionStart", "session-start.sh"),
            ("PreCompact", "pre-compact.sh"),
            ("StopFailure", "stop-failure.sh"),
        ],
        _ => &[
            ("BeforeAgent", "before-agent.sh"),
            ("BeforeTool", "before-tool.sh"),
            ("AfterTool", "after-tool.sh"),
            ("AfterAgent", "after-agent.sh"),
        ],
    }
}

/// The settings that run our hooks, and nothing else.
pub fn settings(place: &Place) -> Value {
    merged(Map::new(), place).unwrap_or_default().into()
}

/// The new text of the settings at `path`, or `None` if they need no change.
pub fn wire(path: &Path, place: &Place) -> Result<Option<String>> {
    let dialect = if place.family == Family::Gemini { Dialect::Comments } else { Dialect::Strict };
    let text = user_file::read(path)?.unwrap_or_default();
    let old = dialect.parse(&text).map_err(|flaw| json_file::invalid(path, flaw))?.unwrap_or_default();
    let new = merged(old.clone(), place).map_err(|flaw| {
        anyhow::anyhow!("{}: {flaw}; it was left as it is, so mend it and try again", path.display())
    })?;
    (new != old).then(|| dialect.edit(&text, &new)).transpose()
}

/// Whether an entry among a harness's MCP servers runs `st mcp`.
pub fn is_our_server(entry: &Value) -> bool {
    entry["args"][0] == "mcp" && entry["command"].as_str().is_some_and(|program| Path::new(program).ends_with("st"))
}

/// Gemini CLI gives a server only the variables that its entry names.
pub fn gemini_server(program: &str) -> Value {
    let mut env = Map::from_iter(SERVER_VARIABLES.map(|name| (name.into(), format!("${{{name}:-}}").into())));
    env.insert("ST_ANONYMOUS".into(), "0".into());
    json!({"command": program, "args": ["mcp", "--all-tools"], "env": env})
}

fn merged(mut settings: Map<String, Value>, place: &Place) -> Result<Map<String, Value>> {
    let family = place.family;
    if family == Family::Gemini {
        wire_server(object(&mut settings, "mcpServers")?)?;
    }
    let events = object(&mut settings, "hooks")?;
    for (event, script) in hooks(family) {
        let groups = events.entry(*event).or_insert(json!([])).as_array_mut();
        let groups = groups.with_context(|| format!("`hooks.{event}` is not a list"))?;
        let is_ours = |handler: &Value| runs_script(command(handler), family, script);
        let mut handlers = groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut());
        let Some(handlers) = handlers.find(|handlers| handlers.iter().any(is_ours)) else {
            groups.push(json!({"hooks": wanted(place, script)}));
            continue;
        };
        for wanted in wanted(place, script) {
            let arguments = if is_for_context(&wanted) { CONTEXT } else { "" };
            match handlers
                .iter_mut()
                .find(|handler| is_ours(handler) && is_for_context(handler) == is_for_context(&wanted))
            {
                Some(handler) => handler["command"] = place.updated(command(handler), script, arguments).into(),
                None => handlers.push(wanted),
            }
        }
    }
    Ok(settings)
}

/// Adds the entry, or the variables that an earlier one lacks.
fn wire_server(servers: &mut Map<String, Value>) -> Result<()> {
    let wanted = gemini_server("st");
    let entry = servers.entry("st").or_insert(wanted.clone());
    if is_our_server(entry)
        && let Some((entry, variables)) = entry.as_object_mut().zip(wanted["env"].as_object())
    {
        let env = object(entry, "env")?;
        variables.iter().for_each(|(name, value)| _ = env.entry(name).or_insert(value.clone()));
    }
    Ok(())
}

/// Only a hook in the background can start a turn, and only one that Claude Code waits for precedes the first step.
fn wanted(place: &Place, script: &str) -> Vec<Value> {
    let command = place.command(script, "");
    match (place.family, script) {
        (Family::ClaudeCode, "session-start.sh") => vec![
            json!({"type": "command", "command": command, "async": true, "asyncRewake": true}),
            json!({"type": "command", "command": place.command(script, CONTEXT)}),
        ],
        _ => vec![json!({"type": "command", "command": command})],
    }
}

fn command(handler: &Value) -> &str {
    handler["command"].as_str().unwrap_or_default()
}

fn is_for_context(handler: &Value) -> bool {
    command(handler).ends_with(CONTEXT)
}

fn object<'a>(parent: &'a mut Map<String, Value>, key: &str) -> Result<&'a mut Map<String, Value>> {
    parent.entry(key).or_insert(json!({})).as_object_mut().with_context(|| format!("`{key}` is not an object"))
}
