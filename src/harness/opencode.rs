//! opencode. One variable adds to its lists, and our plugin does the rest: the variable's rules and servers would
//! override the user's.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use smalltalk_store::env_path;

use super::arguments::Arguments;
use super::change::Change;
use super::description::{Event, Form, Harness, Hook, Wiring, shared_skills, xdg_folder};
use super::launch::{Launch, Plan};
use super::opening::{Opening, TWO_PROMPTS};
use crate::process::background;
use crate::settings::json_file::Dialect;

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const SCREEN_CONFIG: &str = "OPENCODE_TUI_CONFIG";
const PLUGIN: &str = "smalltalk.js";
const PATIENCE: Duration = Duration::from_secs(30);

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
    opening: Opening {
        chosen: |own| own.choose(&["-c", "--continue", "-s", "--session"], &[]),
        is_kept: |id, _| is_kept(id),
        resume: |arguments, id, _| arguments.add_flag("--session", id),
        prompt,
        keeps_instructions: false,
    },
    plan,
};

/// Its sessions are in a database, so it is asked. If it does not answer, the session may well be there.
fn is_kept(id: &str) -> bool {
    let mut command = Command::new(OPENCODE.program);
    command.args(["export", "--pure", id]).env_remove("ST_AGENT");
    let answer = background::run_within(PATIENCE, &mut command, "");
    !answer.is_err_and(|error| format!("{error:#}").contains("not found"))
}

fn prompt(arguments: &mut Arguments, text: &str) -> Result<()> {
    ensure!(!arguments.has(&["--prompt"]), TWO_PROMPTS);
    if is_headless(arguments) {
        arguments.add_operand(text)
    } else {
        // A last word such as `@lead` would open a menu of files, and the prompt would never be sent.
        arguments.add_flag("--prompt", &format!("{text} "))
    }
    Ok(())
}

fn is_headless(arguments: &Arguments) -> bool {
    arguments.words().any(|word| word == "run")
}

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
    let mut env = vec![(CONFIG, Value::from(config).to_string()), ("ST_LAUNCH_ARGS", arguments.to_string())];
    // The file adds to the user's settings, but the variable can name only one.
    if env_path(SCREEN_CONFIG).is_none() {
        let (settings, module) = (launch.file("opencode-tui.json")?, launch.file("opencode-tui.js")?);
        env.push((SCREEN_CONFIG, settings.to_string_lossy().into()));
        files.push(Change::json(settings, &json!({"plugin": [module.to_string_lossy()]})));
        files.push(Change::text(module, include_str!("screen-opencode.js").into()));
    }
    Ok(Plan { env, files, is_headless: is_headless(&launch.arguments), ..Plan::default() })
}
