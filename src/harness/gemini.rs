//! Gemini CLI. No flag adds a hook or a server, and only root may own the settings that a variable
//! names, so these go in an extension, which does nothing without `ST_AGENT`.

use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use smalltalk_store::env_path;

use super::arguments::Arguments;
use super::change::Change;
use super::description::{Event, Form, Harness, Hook, Wiring, own_folder, shared_skills};
use super::gemini_settings::Settings;
use super::launch::{COMMANDS, Launch, Plan, Typing, tmux_pane};
use super::notices::Listener;
use super::opening::{Opening, TWO_PROMPTS, is_below, is_written};
use super::server::{SERVER_VARIABLES, server_name};
use crate::settings::json_file::Dialect;
use crate::settings::user_file;

const POLICY: &[&str] = &["--policy"];
/// The [file](Listener::file) that names the session that has been briefed.
const SESSION: &str = "gemini-session";

pub const GEMINI: Harness = Harness {
    name: "gemini",
    program: "gemini",
    package: "@google/gemini-cli",
    program_folders: &["/gemini-cli/"],
    user_settings: || Ok(own_folder("GEMINI_CLI_HOME", "")?.join(".gemini/settings.json")),
    usual_settings: "~/.gemini/settings.json",
    project_settings: ".gemini/settings.json",
    skills: shared_skills,
    advice: "Set ST_AGENT. Once Gemini CLI is idle, only `st ding` can wake it.",
    wiring: Wiring::Json { dialect: Dialect::Comments, server: Some(server) },
    hooks: &[
        Hook::new("BeforeAgent", Event::TurnStarts, Form::Context, "before-agent.sh", "event BeforeAgent"),
        Hook::new("BeforeTool", Event::BeforeTool, Form::Context, "before-tool.sh", "event BeforeTool"),
        Hook::new("BeforeTool", Event::BeforeEdit, Form::KeepGoing, "before-edit.sh", "gemini-before-edit")
            .for_tools("^(replace|write_file)$"),
        Hook::new("AfterTool", Event::AfterTool, Form::Context, "after-tool.sh", "event AfterTool"),
        Hook::new("AfterAgent", Event::TurnEnds, Form::KeepGoing, "after-agent.sh", "event AfterAgent"),
        Hook::new("SessionStart", Event::Ready, Form::Silent, "session-start.sh", "gemini-session-start"),
        Hook::new("Notification", Event::DialogOpens, Form::Silent, "dialog.sh", "gemini-dialog"),
        Hook::new("SessionEnd", Event::SessionEnds, Form::Silent, "session-end.sh", "gemini-session-end"),
    ],
    interpret,
    edited: super::edits::gemini,
    shows_failures: false,
    launch_gives_briefing: false,
    opening: Opening {
        chosen: |own| own.choose(&["-r", "--resume", "--session-file"], &["--session-id"]),
        is_kept: |_, file| {
            file.is_some_and(|file| {
                is_written(file) && is_below(file, own_folder("GEMINI_CLI_HOME", "").map(|home| home.join(".gemini")))
            })
        },
        resume: |arguments, id, _| arguments.add_flag("--resume", id),
        prompt,
        keeps_instructions: false,
    },
    plan,
};

fn prompt(arguments: &mut Arguments, text: &str) -> Result<()> {
    ensure!(!arguments.has(&["-p", "--prompt", "-i", "--prompt-interactive"]), TWO_PROMPTS);
    // It refuses to be interactive with no terminal.
    arguments.add_flag(if std::io::stdin().is_terminal() { "--prompt-interactive" } else { "--prompt" }, text);
    Ok(())
}

/// Gemini CLI's events do not say whose they are, so its running subagents are counted.
fn interpret(event: Event, details: &Value, listener: &Listener) -> Result<Option<Event>> {
    match event {
        // A session that is resumed keeps its id, and needs the inbox and the briefing all the same.
        Event::Ready => return user_file::replace(&listener.file(SESSION)?, "").map(|()| Some(event)),
        Event::SessionEnds => return Ok(Some(event)),
        Event::DialogOpens => return Ok((details["notification_type"] == "ToolPermission").then_some(event)),
        _ => {}
    }
    let subagents = u32::from(details["tool_name"] == "invoke_agent");
    let running = listener.with_record("gemini-subagents", |running: &mut u32| {
        *running = match event {
            // A subagent that was refused or interrupted never reports its end.
            Event::TurnStarts => 0,
            Event::BeforeTool => running.saturating_add(subagents),
            _ => running.saturating_sub(subagents),
        };
        Ok(*running)
    })?;
    if event != Event::TurnStarts {
        return Ok((running == 0 || event == Event::TurnEnds).then_some(event));
    }
    // What it gets at SessionStart can become part of the prompt, where `@alice` names a file. So a session starts
    // with its first turn.
    let session = details["session_id"].as_str().context("the event has no session_id")?;
    let record = listener.file(SESSION)?;
    if user_file::read(&record)?.as_deref() == Some(session) {
        return Ok(Some(event));
    }
    user_file::replace(&record, session).map(|()| Some(Event::SessionStarts))
}

/// Gemini CLI gives a server only the variables that its entry names.
fn server(program: &str) -> Value {
    let mut env = Map::from_iter(SERVER_VARIABLES.map(|name| (name.into(), format!("${{{name}:-}}").into())));
    env.insert("ST_ANONYMOUS".into(), "0".into());
    json!({"command": program, "args": ["mcp", "--all-tools"], "env": env})
}

fn plan(gemini: &Harness, launch: &Launch) -> Result<Plan> {
    let user = (gemini.user_settings)()?;
    let extension = user.with_file_name("extensions/smalltalk");
    let policy = launch.file("gemini-policy.toml")?;
    for path in [&launch.folder, &*policy.to_string_lossy()] {
        ensure!(!path.contains(','), "Gemini CLI would split the path {path} at its comma; choose another");
    }
    let settings = Settings::read(&launch.arguments, &user, std::path::absolute(gemini.project_settings)?)?;
    let name = server_name(settings.files());
    let manifest = json!({"name": "smalltalk", "version": "1", "mcpServers": {name: server(&launch.st)}});
    // Gemini CLI loads the extension however it was started.
    let mut hooks = gemini.launch_hooks(launch, r#"[ "$ST_LAUNCH" != gemini ] || "#);
    let groups = hooks.values_mut().filter_map(Value::as_array_mut).flatten();
    groups.for_each(|group| group["hooks"][0]["name"] = "smalltalk".into());

    let mut notes = Vec::new();
    // Naming any policy drops those of the settings. Ours goes last, since the first of equal priority wins.
    let own =
        if launch.arguments.has(POLICY) { Ok(Vec::new()) } else { settings.policies(&user.with_file_name("policies")) };
    let policies = match own {
        Ok(own) => own.into_iter().chain([policy.to_string_lossy().into()]).collect(),
        Err(reason) => {
            notes.push(format!(
                "Gemini CLI will ask before it uses mail, since our policy would displace yours: {reason}. \
                     Mend that, or name your policies with --policy."
            ));
            Vec::new()
        }
    };
    if launch.has_desk {
        notes.push("Gemini CLI asks whether to trust the desk; have it remember, and it asks once.".into());
        notes.push(
            "If its tool sandbox is on, its shell can only read the desk; its file tool and ours still send.".into(),
        );
    }
    let is_headless = launch.arguments.has(&["-p", "--prompt"]);
    notes.push(match tmux_pane() {
        Some(_) => "Once it is idle, `st ding` wakes it by typing in this pane. That starts and ends with it.".into(),
        None => {
            "It hears of mail during a turn and at its end. Once it is idle, only `st ding` can wake it: launch it \
                 in tmux, where that starts by itself."
                .into()
        }
    });
    Ok(Plan {
        arguments: Vec::from_iter(launch.has_desk.then(|| format!("--include-directories={}", launch.folder))),
        late_arguments: policies.iter().map(|path| format!("--policy={path}")).collect(),
        late_place: launch.arguments.end_of(POLICY),
        files: vec![
            Change::json(extension.join("gemini-extension.json"), &manifest),
            Change::json(extension.join("hooks/hooks.json"), &json!({"hooks": hooks})),
            Change::text(policy, rules(launch, name)),
        ],
        notes,
        is_headless,
        typing: Typing::Always,
        ..Plan::default()
    })
}

/// At the lowest priority, so that any rule of the user's wins.
fn rules(launch: &Launch, server: &str) -> String {
    let path = Value::from(&*launch.folder).to_string();
    // With no `..` below the desk. Gemini CLI would take a `(?:` for a nested repetition, and refuse it.
    let pattern =
        format!(r#"\x00"file_path":{}/([^."\\]|\.[^."\\])*""#, regex_lite::escape(path.trim_end_matches('"')));
    let allow = "decision = \"allow\"\npriority = 0\nmodes = [\"default\", \"autoEdit\"]\n";
    let writes = launch.has_desk.then(|| {
        format!(
            "[[rule]]\ntoolName = [\"write_file\", \"replace\"]\nargsPattern = {}\n{allow}\n",
            toml_edit::Value::from(pattern)
        )
    });
    // On GitHub its shell gets none of our variables, so `st` would not know that an agent runs it.
    let is_on_github = env_path("GITHUB_SHA").is_some() || std::env::var("SURFACE").is_ok_and(|name| name == "Github");
    let commands = (!is_on_github)
        .then(|| format!("[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {}\n{allow}", json!(COMMANDS)));
    format!(
        "[[rule]]\nmcpName = \"{server}\"\ntoolName = \"*\"\n{allow}\n{}{}",
        writes.unwrap_or_default(),
        commands.unwrap_or_default(),
    )
}
