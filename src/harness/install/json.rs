//! Wiring the hooks into the settings of Claude Code and Gemini CLI, which have one form.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::place::Place;
use crate::harness::description::Wiring;
use crate::harness::server::is_our_server;

/// Adds what the settings lack, and keeps what the user or an earlier install put there.
pub fn merged(mut settings: Map<String, Value>, place: &Place) -> Result<Map<String, Value>> {
    if let Wiring::Json { server: Some(server), .. } = place.harness.wiring {
        let wanted = server("st");
        let entry = object(&mut settings, "mcpServers")?.entry("st").or_insert(wanted.clone());
        if is_our_server(entry)
            && let Some(entry) = entry.as_object_mut()
        {
            add_missing(object(entry, "env")?, &wanted["env"]);
        }
    }
    let events = object(&mut settings, "hooks")?;
    for hook in place.harness.wired_hooks() {
        let (script, flag) = hook.script_and_flag();
        let wanted = hook.handler(place.command(hook));
        let groups = events.entry(hook.on).or_insert(json!([])).as_array_mut();
        let groups = groups.with_context(|| format!("`hooks.{}` is not a list", hook.on))?;
        let is_ours = |handler: &Value| place.is_named_in(command(handler), "");
        let is_this_hook = |handler: &&mut Value| {
            let last_word = command(handler).rsplit(' ').next().filter(|word| word.starts_with("--"));
            place.is_named_in(command(handler), script) && last_word.unwrap_or_default() == flag
        };
        // Hooks for different tools cannot share a group.
        let is_for_all_tools = place.harness.wired_hooks().all(|other| other.on != hook.on || other.tools.is_empty());
        let lists = groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut());
        let mut lists = Vec::from_iter(lists.filter(|handlers| handlers.iter().any(is_ours)));
        if let Some(handler) = lists.iter_mut().flat_map(|handlers| handlers.iter_mut()).find(is_this_hook) {
            handler["command"] = place.updated(command(handler), hook).into();
            handler.as_object_mut().into_iter().for_each(|handler| add_missing(handler, &wanted));
        } else if let Some(handlers) = lists.pop().filter(|_| is_for_all_tools) {
            handlers.push(wanted);
        } else {
            groups.push(hook.group(json!([wanted])));
        }
    }
    Ok(settings)
}

fn add_missing(table: &mut Map<String, Value>, wanted: &Value) {
    for (key, value) in wanted.as_object().into_iter().flatten() {
        table.entry(key).or_insert(value.clone());
    }
}

fn command(handler: &Value) -> &str {
    handler["command"].as_str().unwrap_or_default()
}

fn object<'a>(parent: &'a mut Map<String, Value>, key: &str) -> Result<&'a mut Map<String, Value>> {
    parent.entry(key).or_insert(json!({})).as_object_mut().with_context(|| format!("`{key}` is not an object"))
}
