//! opencode. One variable adds to its configuration, and our plugin does the rest.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::{Harness, Launch, Plan};
use crate::hooks::{Change, Family};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub struct Opencode;

impl Harness for Opencode {
    fn package(&self) -> &'static str {
        "opencode-ai"
    }

    fn plan(&self, launch: &Launch) -> Result<Plan> {
        let (briefing, plugin) = (launch.file("briefing.md")?, Family::Opencode.module()?);
        let own = std::env::var(CONFIG).ok().filter(|text| !text.is_empty());
        let mut config = own.map_or(Ok(Map::new()), |text| serde_json::from_str(&text)).map(Value::Object);
        let config =
            config.as_mut().ok().with_context(|| format!("{CONFIG} is not a JSON object; mend or unset it"))?;
        let ours = json!({
            // Names are patterns. The plain name would replace a user's `"external_directory": "deny"`.
            "permission": {"external_directory*": {format!("{}/*", launch.folder): "allow"}, "st_st_*": "allow"},
            "mcp": {"st": {"type": "local", "command": [launch.st, "mcp", "--all-tools"]}},
            "instructions": [briefing.to_string_lossy()],
            "plugin": [plugin.to_string_lossy()],
        });
        add(config, ours);

        let arguments = Value::from_iter(launch.arguments.iter().map(|word| word.to_string_lossy()));
        let mut files = Family::Opencode.file_changes()?;
        files.push(Change::text(briefing, launch.briefing()));
        Ok(Plan {
            env: vec![(CONFIG, config.to_string()), ("ST_LAUNCH_ARGS", arguments.to_string())],
            files,
            ..Plan::default()
        })
    }
}

fn add(config: &mut Value, more: Value) {
    match (config, more) {
        (Value::Object(config), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| add(config.entry(key).or_insert(Value::Null), value))
        }
        (Value::Array(config), Value::Array(more)) => config.extend(more),
        // `"permission": "ask"` is short for a rule that matches everything.
        (config @ Value::String(_), more @ Value::Object(_)) => {
            *config = json!({"*": config});
            add(config, more)
        }
        (config, more) => *config = more,
    }
}
