//! Wiring the hooks and the MCP server into Codex's configuration, keeping its comments and layout.

use anyhow::{Context, Result, anyhow, ensure};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, value};

use super::place::Place;
use crate::harness::description::{Event, Hook};
use crate::harness::server::SERVER_VARIABLES;

/// The new text of the configuration, or `None` if it needs no change.
pub fn merged(old: &str, place: &Place) -> Result<Option<String>> {
    let mut config = old.parse::<DocumentMut>().map_err(|error| {
        let line = old.bytes().take(error.span().unwrap_or_default().start).filter(|byte| *byte == b'\n').count() + 1;
        anyhow!("line {line} is not valid TOML ({})", error.message())
    })?;
    let before = config.to_string();

    // Hooks are on unless someone turns them off.
    if let Some(features) = config.get_mut("features").and_then(Item::as_table_like_mut) {
        // Codex warns of the old name.
        let old_name = features.remove("codex_hooks");
        let is_on = features.get("hooks").or(old_name.as_ref()).and_then(Item::as_bool);
        ensure!(is_on != Some(false), "`features` turns hooks off, so ours would not run");
    }
    wire_server(table(table(config.as_table_mut(), "mcp_servers")?, "smalltalk")?)?;
    let hooks = table(config.as_table_mut(), "hooks")?;
    place.harness.wired_hooks().try_for_each(|hook| wire_hook(hooks, hook, place))?;

    let after = config.to_string();
    // The editor ends every line with a bare line feed.
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    Ok((after != before).then(|| after.replace("\r\n", "\n").replace('\n', line_end)))
}

/// Adds what the entry lacks, and keeps what the user or an earlier install put there.
fn wire_server(server: &mut dyn TableLike) -> Result<()> {
    // Codex refuses an entry that has both an address and a command.
    if server.contains_key("url") {
        return Ok(());
    }
    server.entry("command").or_insert(value("st"));
    server.entry("args").or_insert(value(Array::from_iter(["mcp"])));
    let names = server.entry("env_vars").or_insert(value(Array::new())).as_array_mut();
    let names = names.context("`env_vars` is not a list")?;
    for name in SERVER_VARIABLES {
        if !names.iter().any(|listed| listed.as_str() == Some(name)) {
            names.push(name);
        }
    }
    server.entry("env").or_insert(value(InlineTable::new()));
    table(server, "env")?.entry("ST_ANONYMOUS").or_insert(value("0"));
    // Its tools run unasked, so they must leave other agents' mail alone.
    table(server, "env")?.entry("ST_DESK_RULES").or_insert(value("1"));
    server.entry("default_tools_approval_mode").or_insert(value("approve"));
    Ok(())
}

fn wire_hook(hooks: &mut dyn TableLike, hook: &Hook, place: &Place) -> Result<()> {
    let event = hook.on;
    let script = hook.script_and_flag().0;
    let ours = (tables(hooks.get_mut(event)).into_iter().flat_map(|group| tables(group.get_mut("hooks"))))
        .filter_map(|handler| handler.get_mut("command"))
        .find(|command| command.as_str().is_some_and(|command| place.is_named_in(command, script)));
    if let Some(command) = ours {
        let old = command.as_str().unwrap_or_default();
        let new = place.updated(old, hook);
        if new != old {
            *command = value(new);
        }
        return Ok(());
    }

    let wanted = place.command(hook);
    // Codex warns of a longer wait for these two.
    let seconds = if matches!(hook.event, Event::SessionEnds | Event::TurnInterrupted) { 3 } else { 5 };
    let handler =
        Table::from_iter([("type", value("command")), ("command", value(wanted)), ("timeout", value(seconds))]);
    let mut group = Table::from_iter((!hook.tools.is_empty()).then(|| ("matcher", value(hook.tools))));
    group.insert("hooks", Item::ArrayOfTables(ArrayOfTables::from_iter([handler])));
    match hooks.get_mut(event) {
        None => _ = hooks.insert(event, Item::ArrayOfTables(ArrayOfTables::from_iter([group]))),
        Some(Item::ArrayOfTables(groups)) => groups.push(group),
        Some(groups) => {
            groups.as_array_mut().with_context(|| format!("`{event}` is not a list"))?.push(group.into_inline_table())
        }
    }
    Ok(())
}

/// The table at `key`, which is made if need be.
fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).with_context(|| format!("`{key}` is not a table"))
}

/// The tables in a list, whether it is written with `[[…]]` or inline.
fn tables(list: Option<&mut Item>) -> Vec<&mut dyn TableLike> {
    match list {
        Some(Item::ArrayOfTables(tables)) => tables.iter_mut().map(|table| table as _).collect(),
        Some(Item::Value(toml_edit::Value::Array(values))) => {
            values.iter_mut().filter_map(|value| Some(value.as_inline_table_mut()? as _)).collect()
        }
        _ => Vec::new(),
    }
}
