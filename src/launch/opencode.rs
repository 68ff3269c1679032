//! opencode. One variable adds to its lists, and our plugin does the rest: the variable's rules and servers would
//! override the user's.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Harness, Launch, Plan};
use crate::hooks::{Change, Family};
use crate::json_file::Dialect;

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub struct Opencode;

impl Harness for Opencode {
    fn package(&self) -> &'static str {
        "opencode-ai"
    }

    fn plan(&self, launch: &Launch) -> Result<Plan> {
        let (briefing, plugin) = (launch.file("briefing.md")?, Family::Opencode.module()?);
        let flaw = || format!("{CONFIG} is not a JSON object that opencode accepts; mend or unset it");
        let own = std::env::var(CONFIG).unwrap_or_default();
        let mut config = Dialect::CommentsAndTrailingCommas.parse(&own).with_context(flaw)?.unwrap_or_default();
        for (key, path) in [("instructions", &briefing), ("plugin", &plugin)] {
            config
                .entry(key)
                .or_insert(json!([]))
                .as_array_mut()
                .with_context(flaw)?
                .push(path.to_string_lossy().into());
        }

        let arguments = Value::from_iter(launch.arguments.0.iter().map(|word| word.to_string_lossy()));
        let mut files = Family::Opencode.file_changes()?;
        files.push(Change::text(briefing, launch.briefing()));
        Ok(Plan {
            env: vec![(CONFIG, Value::from(config).to_string()), ("ST_LAUNCH_ARGS", arguments.to_string())],
            files,
            ..Plan::default()
        })
    }
}
