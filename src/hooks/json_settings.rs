//! Wiring the hooks into the settings of Claude Code and Gemini CLI, which have one form.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use smalltalk_store::text::shell_path;

use super::{Family, SERVER_VARIABLES, runs_script};
use crate::user_file;

/// An event, and the script that it runs.
type Hook = (&'static str, &'static str);

fn hooks(family: Family) -> &'static [Hook] {
    match family {
        Family::ClaudeCode => &[
            ("SessionStart", "session-start.sh"),
            ("PreCompact", "pre-compact.sh"),
            ("StopFailure", "stop-failure.sh"),
        ],
        _ => &[("BeforeAgent", "before-agent.sh"), ("AfterTool", "after-tool.sh"), ("AfterAgent", "after-agent.sh")],
    }
}

/// The settings that run the hooks in `folder`, and nothing else.
pub fn settings(family: Family, folder: &Path) -> Value {
    merged(family, Map::new(), folder).unwrap_or_default().into()
}

/// The new text of the settings at `path`, or `None` if they need no change.
pub fn wire(family: Family, path: &Path, folder: &Path) -> Result<Option<String>> {
    let old = user_file::read_json_object(path)?.unwrap_or_default();
    let new = merged(family, old.clone(), folder).map_err(|flaw| {
        anyhow::anyhow!("{}: {flaw}; it was left as it is, so mend it and try again", path.display())
    })?;
    Ok((new != old).then(|| user_file::pretty_json(new)))
}

/// Gemini CLI gives a server only the variables that its entry names.
pub fn gemini_server(program: &str) -> Value {
    let mut env = Map::from_iter(SERVER_VARIABLES.map(|name| (name.into(), format!("${{{name}:-}}").into())));
    env.insert("ST_ANONYMOUS".into(), "0".into());
    json!({"command": program, "args": ["mcp", "--all-tools"], "env": env})
}

fn merged(family: Family, mut settings: Map<String, Value>, folder: &Path) -> Result<Map<String, Value>> {
    if family == Family::Gemini {
        object(&mut settings, "mcpServers")?.entry("st").or_insert(gemini_server("st"));
    }
    let events = object(&mut settings, "hooks")?;
    for (event, script) in hooks(family) {
        let groups = events.entry(*event).or_insert(json!([])).as_array_mut();
        let groups = groups.with_context(|| format!("`hooks.{event}` is not a list"))?;
        let path = shell_path(folder.join(script));
        let is_ours = |handler: &Value| runs_script(command(handler), family, script);
        let mut handlers = groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut());
        let Some(handlers) = handlers.find(|handlers| handlers.iter().any(is_ours)) else {
            groups.push(json!({"hooks": wanted(family, script, &path)}));
            continue;
        };
        for wanted in wanted(family, script, &path) {
            match handlers
                .iter_mut()
                .find(|handler| is_ours(handler) && is_for_context(handler) == is_for_context(&wanted))
            {
                // The user may have put a variable before it.
                Some(handler) if command(handler).contains(&path) => {}
                Some(handler) => handler["command"] = command(&wanted).into(),
                None => handlers.push(wanted),
            }
        }
    }
    Ok(settings)
}

/// Only a hook in the background can start a turn, and only one that Claude Code waits for precedes the first step.
fn wanted(family: Family, script: &str, path: &str) -> Vec<Value> {
    match (family, script) {
        (Family::ClaudeCode, "session-start.sh") => vec![
            json!({"type": "command", "command": path, "async": true, "asyncRewake": true}),
            json!({"type": "command", "command": format!("{path} --context")}),
        ],
        _ => vec![json!({"type": "command", "command": path})],
    }
}

fn command(handler: &Value) -> &str {
    handler["command"].as_str().unwrap_or_default()
}

fn is_for_context(handler: &Value) -> bool {
    command(handler).ends_with(" --context")
}

fn object<'a>(parent: &'a mut Map<String, Value>, key: &str) -> Result<&'a mut Map<String, Value>> {
    parent.entry(key).or_insert(json!({})).as_object_mut().with_context(|| format!("`{key}` is not an object"))
}
