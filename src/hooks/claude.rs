//! Wiring the hooks into Claude Code's settings.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use smalltalk_store::text::shell_path;

use super::{Family, runs_script};
use crate::user_file;

const EVENTS: [(&str, &str); 3] =
    [("SessionStart", "session-start.sh"), ("PreCompact", "pre-compact.sh"), ("StopFailure", "stop-failure.sh")];

/// The settings that run the hooks in `folder`, and nothing else.
pub fn settings(folder: &Path) -> Value {
    let events = EVENTS.map(|(event, script)| (event.into(), json!([group(event, &folder.join(script))])));
    json!({"hooks": Map::from_iter(events)})
}

fn group(event: &str, script: &Path) -> Value {
    let mut handler = json!({"type": "command", "command": shell_path(script)});
    if event == "SessionStart" {
        handler["async"] = true.into();
        handler["asyncRewake"] = true.into();
    }
    json!({"hooks": [handler]})
}

/// The new text of the settings at `path`, or `None` if they need no change.
pub fn wire(path: &Path, folder: &Path) -> Result<Option<String>> {
    let old = user_file::read_json_object(path)?.unwrap_or_default();
    let mut new = old.clone();
    let misshapen = |part: &str| format!("{}: {part}; it was left as it is, so mend it and try again", path.display());
    let hooks = new.entry("hooks").or_insert(json!({})).as_object_mut();
    let hooks = hooks.with_context(|| misshapen("`hooks` is not an object"))?;
    for (event, script) in EVENTS {
        let groups = hooks.entry(event).or_insert(json!([])).as_array_mut();
        let groups = groups.with_context(|| misshapen(&format!("`hooks.{event}` is not a list")))?;
        let ours = (groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut()).flatten())
            .filter_map(|handler| handler.get_mut("command"))
            .find(|command| command.as_str().is_some_and(|command| runs_script(command, Family::ClaudeCode, script)));
        let wanted = shell_path(folder.join(script));
        match ours {
            // The user may have put a variable before it.
            Some(command) if command.as_str().is_some_and(|command| command.contains(&wanted)) => {}
            Some(command) => *command = wanted.into(),
            None => groups.push(group(event, &folder.join(script))),
        }
    }
    Ok((new != old).then(|| user_file::pretty_json(new)))
}
