//! opencode. One variable adds to its lists, and our plugin does the rest: the variable's rules and servers would
//! override the user's.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::change::Change;
use super::description::{Event, Form, Harness, Hook, Wiring, shared_skills, xdg_folder};
use super::launch::{Launch, Plan};
use crate::settings::json_file::Dialect;

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const PLUGIN: &str = "smalltalk.js";

pub const OPENCODE: Harness = Harness {
    name: "opencode",
    program: "opencode",
    package: "opencode-ai",
    program_folders: &[],
    user_settings: || Ok(xdg_folder("XDG_CONFIG_HOME", ".config")?.join("opencode/plugins/smalltalk.js")),
    usual_settings: "~/.config/opencode/plugins/smalltalk.js",
    project_settings: ".opencode/plugins/smalltalk.js",
    skills: shared_skills,
    advice: "Set ST_AGENT.",
    wiring: Wiring::Module {
        name: PLUGIN,
        text: include_str!("../../scripts/hooks/opencode/smalltalk.js"),
        loader: include_str!("loader-opencode.js"),
        example: None,
    },
    hooks: &[Hook::new("", Event::BeforeEdit, Form::Text, "", "opencode-before-edit")],
    interpret: |event, _, _| Ok(Some(event)),
    edited: super::edits::opencode,
    shows_failures: false,
    launch_gives_briefing: true,
    plan,
};

fn plan(opencode: &Harness, launch: &Launch) -> Result<Plan> {
    let briefing = launch.file("briefing.md")?;
    let plugin = opencode.folder()?.join(PLUGIN);
    let flaw = || format!("{CONFIG} is not a JSON object that opencode accepts; mend or unset it");
    let own = std::env::var(CONFIG).unwrap_or_default();
    let mut config = Dialect::CommentsAndTrailingCommas.parse(&own).with_context(flaw)?.unwrap_or_default();
    for (key, path) in [("instructions", &briefing), ("plugin", &plugin)] {
        config.entry(key).or_insert(json!([])).as_array_mut().with_context(flaw)?.push(path.to_string_lossy().into());
    }

    let arguments = Value::from_iter(launch.arguments.0.iter().map(|word| word.to_string_lossy()));
    let mut files = opencode.file_changes()?;
    files.push(Change::text(briefing, launch.briefing()));
    Ok(Plan {
        env: vec![(CONFIG, Value::from(config).to_string()), ("ST_LAUNCH_ARGS", arguments.to_string())],
        files,
        is_headless: launch.arguments.words().any(|word| word == "run"),
        ..Plan::default()
    })
}
