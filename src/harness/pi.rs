//! Pi. It has no sandbox and asks for nothing, so our extension is all that it needs.

use std::path::Path;

use anyhow::Result;

use super::description::{Event, Form, Harness, Hook, Wiring, own_folder, shared_skills};
use super::launch::{Launch, Plan};
use super::opening::{Opening, is_written};

const EXTENSION: &str = "smalltalk.ts";

pub const PI: Harness = Harness {
    name: "pi",
    program: "pi",
    package: "@earendil-works/pi-coding-agent",
    program_folders: &["/pi-coding-agent/"],
    user_settings: || Ok(own_folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("extensions/smalltalk.ts")),
    usual_settings: "~/.pi/agent/extensions/smalltalk.ts",
    project_settings: ".pi/extensions/smalltalk.ts",
    skills: shared_skills,
    advice: "Set ST_AGENT.",
    wiring: Wiring::Module {
        name: EXTENSION,
        text: include_str!("../../scripts/hooks/pi/smalltalk.ts"),
        loader: include_str!("loader-pi.js"),
        example: Some(include_str!("../../scripts/hooks/pi/settings.example.json")),
    },
    hooks: &[Hook::new("", Event::BeforeEdit, Form::Text, "", "pi-before-edit")],
    interpret: |event, _, _| Ok(Some(event)),
    edited: super::edits::pi,
    shows_failures: false,
    launch_gives_briefing: false,
    opening: Opening {
        chosen: |own| {
            own.choose(
                &["-c", "--continue", "-r", "--resume", "--session", "--session-id", "--fork"],
                &["--no-session"],
            )
        },
        is_kept: |_, file| file.is_some_and(is_written),
        // An id would be looked for by its beginning, and only where the settings now keep sessions.
        resume: |arguments, id, file| arguments.insert(0, &["--session", file.and_then(Path::to_str).unwrap_or(id)]),
        prompt: |arguments, text| {
            arguments.add_operand(text);
            Ok(())
        },
        keeps_instructions: false,
    },
    plan,
};

fn plan(pi: &Harness, launch: &Launch) -> Result<Plan> {
    // This is the file that `st hooks install` links to, so Pi loads it once.
    let arguments = vec!["--extension".into(), pi.folder()?.join(EXTENSION).to_string_lossy().into()];
    let is_headless = launch.arguments.has(&["-p", "--print", "--mode"]);
    Ok(Plan { arguments, files: pi.file_changes()?, is_headless, ..Plan::default() })
}
