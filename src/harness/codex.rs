//! Codex. A hook says which thread is ours, and `codex queue` wakes it.

use std::io::IsTerminal;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use smalltalk_store::wakes::News;

use super::codex_config::{Config, SET};
use super::codex_opening::{OPENING, lacks_prompt, operands};
use super::description::{Event, Form, Harness, Hook, Wiring, own_folder, shared_skills};
use super::launch::{Launch, Plan, Typing};
use super::notices::wording::{self, MARK, Notice};
use super::notices::{Listener, Moment};
use super::server::{SERVER_VARIABLES, is_our_server};
use crate::process::background;
use crate::settings::user_file;

/// Codex takes no queued message before a thread's first turn.
const FIRST_PROMPT: &str = "[smalltalk] You have just been started. Deal with any mail, or else say only: ready.";
/// Each of these chooses a sandbox that can write.
const WRITING_FLAGS: &[&str] = &["--approve-for-me", "--yolo", "--dangerously-bypass-approvals-and-sandbox"];
const SANDBOX_KEYS: [&str; 2] = ["/default_permissions", "/sandbox_mode"];
const SERVER: &str = "mcp_servers.smalltalk";
/// The [file](Listener::file) that names the thread in which Codex was last prompted.
const THREAD: &str = "codex-thread";
const QUEUE_PATIENCE: Duration = Duration::from_secs(30);

const STOP: Hook = Hook {
    notice: |mail| Notice::SinceLastCheck(mail),
    ..Hook::new("Stop", Event::TurnEnds, Form::KeepGoing, "stop.sh --native", "codex-stop --native")
};

pub const CODEX: Harness = Harness {
    name: "codex",
    program: "codex",
    package: "@openai/codex",
    program_folders: &[],
    user_settings: || Ok(own_folder("CODEX_HOME", ".codex")?.join("config.toml")),
    usual_settings: "~/.codex/config.toml",
    project_settings: ".codex/config.toml",
    skills: shared_skills,
    advice: "Set ST_AGENT, pass --no-daemon, and trust the hooks when Codex asks, or it skips them.",
    wiring: Wiring::Toml,
    hooks: &[
        Hook::new(
            "SessionStart",
            Event::SessionStarts,
            Form::Context,
            "session-start.sh --native",
            "codex-session-start --native",
        ),
        Hook::new("", Event::SessionStarts, Form::Node, "session-start.sh", "codex-session-start"),
        STOP,
        Hook { on: "", form: Form::Node, script: "stop.sh", command: "codex-stop", ..STOP },
        Hook::new("PreToolUse", Event::BeforeEdit, Form::Denial, "before-edit.sh", "codex-before-edit")
            .for_tools("apply_patch"),
        Hook::new("UserPromptSubmit", Event::TurnStarts, Form::Context, "prompt.sh", "codex-thread"),
        Hook::new("PostToolUse", Event::AfterTool, Form::Context, "after-tool.sh", "codex-after-tool"),
        Hook::new("PreCompact", Event::BeforeCompaction, Form::Silent, "pre-compact.sh", "event PreCompact"),
        Hook::new("PreToolUse", Event::BeforeTool, Form::Silent, "before-tool.sh", "codex-before-tool"),
        Hook::new("PermissionRequest", Event::DialogOpens, Form::Silent, "dialog.sh", "codex-dialog"),
        Hook::new("Interrupt", Event::TurnInterrupted, Form::Silent, "interrupt.sh", "codex-interrupt"),
        Hook::new("SubagentStop", Event::DialogCloses, Form::Silent, "answered.sh", "codex-answered"),
        Hook::new("SessionEnd", Event::SessionEnds, Form::Silent, "session-end.sh", "codex-session-end"),
    ],
    interpret,
    edited: super::edits::codex,
    shows_failures: true,
    launch_gives_briefing: true,
    opening: OPENING,
    plan,
};

/// Codex names the thread after a `/clear` or `/resume` only at its first prompt, and the old one runs on unseen.
fn interpret(event: Event, details: &Value, listener: &Listener) -> Result<Option<Event>> {
    let is_a_question = event == Event::BeforeTool && details["tool_name"] == "request_user_input";
    let event = if is_a_question { Event::DialogOpens } else { event };
    let Some(own) = details["session_id"].as_str() else { return Ok(Some(event)) };
    let known = thread(listener)?;
    let is_other = known.as_ref().is_some_and(|known| known != own);
    let is_a_notice = details["prompt"].as_str().is_some_and(|prompt| prompt.starts_with(MARK));
    if event == Event::TurnStarts && (known.is_none() || is_other && !is_a_notice) {
        user_file::replace(&listener.file(THREAD)?, own)?;
        if is_other {
            listener.forget()?;
        }
        return Ok(Some(event));
    }
    // Only the queue of a launch can prompt a thread that was left.
    let is_left = is_other && std::env::var_os("ST_LAUNCH").is_some_and(|name| name == CODEX.program);
    Ok((!is_left).then_some(event))
}

fn thread(listener: &Listener) -> Result<Option<String>> {
    Ok(user_file::read(&listener.file(THREAD)?)?.filter(|thread| !thread.is_empty()))
}

fn plan(codex: &Harness, launch: &Launch) -> Result<Plan> {
    let review = "Codex asks once to review the hooks of st. Until you trust them, mail cannot wake it, and `codex exec` \
        skips them.";
    let mut notes = vec![review.to_owned()];

    // The shared daemon keeps the environment of whoever started it, so all agents would be the first.
    let mut arguments = Vec::from_iter((!launch.arguments.has(&["--no-daemon"])).then(|| "--no-daemon".to_owned()));
    let config = Config::ask(&launch.arguments, &(codex.user_settings)()?);
    let mut settings = additions(codex, launch, config.as_ref().ok());
    match &config {
        Ok(config) => {
            arguments.extend(sandbox(launch, config, &mut notes));
            settings.extend(instructions(launch, config, &mut notes));
            settings.extend(server(launch, config));
        }
        Err(reason) => notes.push(format!(
            "Codex did not say what its settings are ({reason:#}), so it gets no sandbox, instructions or tools \
                 from st, which might replace yours. `codex doctor` may say why."
        )),
    }
    // Of two values for a key the last counts, and so ours, which holds the user's.
    let late_arguments =
        settings.iter().flat_map(|(key, value)| ["-c".into(), format!("{key}={}", toml(value))]).collect();
    let late_place = launch.arguments.end_of(SET);
    let prompt = lacks_prompt(&launch.arguments).then_some(FIRST_PROMPT);
    notes.extend(
        prompt.map(|_| "It gets a short first prompt, since only a thread that has begun can be woken.".into()),
    );
    let is_headless =
        !std::io::stdin().is_terminal() || matches!(operands(&launch.arguments)[..], ["exec" | "e" | "review", ..]);
    let companion = if is_headless { None } else { Some(wake_through_queue as _) };
    Ok(Plan {
        arguments,
        late_arguments,
        late_place,
        prompt,
        notes,
        companion,
        is_headless,
        typing: Typing::AfterEsc,
        fails_silently: true,
        ..Plan::default()
    })
}

fn wake_through_queue(listener: Listener) -> Result<()> {
    // Codex has the screen, so a failure goes to a file, and the next look tries again.
    let log = listener.file("codex-queue.log")?;
    user_file::replace(&listener.file(THREAD)?, "")?;
    background::spawn("codex queue", move || {
        let keep = |error: anyhow::Error| _ = user_file::replace(&log, &format!("{error:#}\n"));
        let watched = listener.watch(Moment::Queued, |_, is_due| {
            if is_due {
                listener.tell(Moment::Queued, |news| queue(&listener, news)).map_or_else(keep, drop);
            }
            Ok(false)
        });
        watched.unwrap_or_else(keep)
    })
}

/// The settings that Codex adds to those of its files.
fn additions(codex: &Harness, launch: &Launch, config: Option<&Config>) -> Vec<(String, Value)> {
    let hooks = codex.launch_hooks(launch, "").into_iter().map(|(event, ours)| {
        let own = list(config.and_then(|config| config.on_command_line(&format!("/hooks/{event}"))));
        (format!("hooks.{event}"), own.into_iter().chain(list(Some(&ours))).collect())
    });
    // Its shell may be set to inherit nothing, and `st` must still know that an agent runs it.
    let variables = [("ST_LAUNCH", "codex"), ("ST_AGENT", launch.listener.agent.as_str()), ("ST_ROOT", &launch.folder)];
    let variables = variables.map(|(name, value)| (format!("shell_environment_policy.set.{name}"), value.into()));
    hooks.chain(variables).collect()
}

/// The flags that let it write the desk, as far as the chosen sandbox writes anything.
fn sandbox(launch: &Launch, config: &Config, notes: &mut Vec<String>) -> Vec<String> {
    if !launch.has_desk {
        notes.push("Its sandbox cannot write the mail folder; our tools send and archive.".into());
        return Vec::new();
    }
    let mut arguments = vec!["--add-dir".into(), launch.folder.clone()];
    let in_files =
        || config.in_force().find_map(|layer| SANDBOX_KEYS.iter().find_map(|key| layer.pointer(key)?.as_str()));
    let writes = match launch.arguments.last(&["-s", "--sandbox"]) {
        Some(name) => can_write(name, config),
        None if launch.arguments.has(WRITING_FLAGS) => true,
        None if SANDBOX_KEYS.iter().any(|key| config.is_pending(key)) => false,
        None => in_files().is_none_or(|name| can_write(name, config)),
    };
    // An earlier session may belong to another project.
    let is_chosen = launch.arguments.has(&["-s", "--sandbox"])
        || launch.arguments.has(WRITING_FLAGS)
        || in_files().is_some()
        || !launch.resumes_own && launch.arguments.words().any(|word| ["resume", "fork"].contains(&word));
    if !writes {
        // Codex would refuse to start with a folder that it cannot add.
        notes.push("The chosen sandbox is kept. It cannot write the desk; our tools still send and archive.".into());
        arguments.clear();
    } else if !is_chosen {
        notes.push("The sandbox is workspace-write, the narrowest that can write the desk.".into());
        arguments.extend(["-s", "workspace-write"].map(String::from));
    }
    arguments
}

/// Whether a sandbox mode or a profile of permissions lets anything be written.
fn can_write(name: &str, config: &Config) -> bool {
    let parent = |name: &&str| config.get(&format!("/permissions/{name}/extends"))?.as_str();
    // The bound ends a circle.
    std::iter::successors(Some(name), parent).take(16).any(|name| {
        let rules = config.get(&format!("/permissions/{name}/filesystem"));
        ["workspace-write", "danger-full-access", ":workspace", ":danger-full-access"].contains(&name)
            || rules.is_some_and(|rules| rules.to_string().contains(r#":"write""#))
    })
}

fn instructions(launch: &Launch, config: &Config, notes: &mut Vec<String>) -> Option<(String, Value)> {
    let pointer = "/developer_instructions";
    if config.is_pending(pointer) {
        notes.push(
            "This project has instructions of its own. Ours join them once you have trusted it and launch again."
                .into(),
        );
        return None;
    }
    Some((pointer[1..].into(), launch.briefing_after(config.get(pointer).and_then(Value::as_str)).into()))
}

/// What the entry of our server lacks.
fn server(launch: &Launch, config: &Config) -> Vec<(String, Value)> {
    let pointer = |key: &str| format!("/{}/{key}", SERVER.replace('.', "/"));
    let own = |key: &str| config.get(&pointer(key));
    if own("url").is_some() {
        return Vec::new();
    }
    let mut variables = list(own("env_vars"));
    let missing: Vec<_> =
        SERVER_VARIABLES.map(Value::from).into_iter().filter(|name| !variables.contains(name)).collect();
    variables.extend(missing);
    let mut settings = vec![("env_vars", variables.into())];

    let is_new = own("command").is_none();
    let is_ours = is_new || is_our_server(&json!({"command": own("command"), "args": own("args")}));
    settings.extend(is_new.then(|| ("command", json!(launch.st))));
    if is_ours && own("args").is_none_or(|flags| *flags == json!(["mcp"])) {
        settings.push(("args", json!(["mcp", "--all-tools"])));
    }
    let approval = "default_tools_approval_mode";
    if is_ours && own(approval).is_none() && !config.is_pending(&pointer(approval)) {
        settings.push((approval, "approve".into()));
    }
    settings.into_iter().map(|(key, value)| (format!("{SERVER}.{key}"), value)).collect()
}

fn list(value: Option<&Value>) -> Vec<Value> {
    value.and_then(Value::as_array).cloned().unwrap_or_default()
}

/// TOML on one line.
fn toml(value: &Value) -> String {
    match value {
        Value::Array(values) => format!("[{}]", values.iter().map(toml).collect::<Vec<_>>().join(",")),
        Value::Object(table) => {
            let pairs = table.iter().map(|(key, value)| format!("{}={}", toml_edit::Key::new(key), toml(value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
        }
        _ => value.to_string(),
    }
}

fn queue(listener: &Listener, news: &News) -> Result<()> {
    let thread = thread(listener)?.context("no hook has named Codex's thread yet; are the hooks trusted?")?;
    let text = wording::news(news, |mail| Notice::NewMail(mail), &listener.agent);
    let mut command = Command::new("codex");
    command.args(["queue", "--thread", &thread, "--message", &text]);
    // The agent's hooks wait meanwhile.
    background::run_within(QUEUE_PATIENCE, &mut command, "").map(drop).context("codex queue failed")
}
