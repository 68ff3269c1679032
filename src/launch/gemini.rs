//! Gemini CLI. No flag adds a hook or a server, and only root may own the settings that a variable
//! names, so these go in an extension, which does nothing without `ST_AGENT`.

use anyhow::{Result, ensure};
use serde_json::json;
use smalltalk_store::env_path;
use smalltalk_store::text::shell_word;
use toml_edit::Value;

use super::gemini_settings::Settings;
use super::{Harness, Launch, Plan, json_file, server_name};
use crate::hooks::{Change, Family, gemini_server};

const POLICY: &[&str] = &["--policy"];

pub struct Gemini;

impl Harness for Gemini {
    fn package(&self) -> &'static str {
        "@google/gemini-cli"
    }

    fn plan(&self, launch: &Launch) -> Result<Plan> {
        let extension = Family::Gemini.settings(None)?.with_file_name("extensions/smalltalk");
        let policy = launch.file("gemini-policy.toml")?;
        for path in [&launch.folder, &*policy.to_string_lossy()] {
            ensure!(!path.contains(','), "Gemini CLI would split the path {path} at its comma; choose another");
        }
        let settings = Settings::read(&launch.arguments)?;
        let name = server_name(settings.files());
        let manifest = json!({"name": "smalltalk", "version": "1", "mcpServers": {name: gemini_server(&launch.st)}});
        // Gemini CLI loads the extension however it was started.
        let hook = |event| {
            let command = launch.hook_command(&format!("event {event}"));
            json!({"name": "smalltalk", "type": "command", "command": format!("[ \"$ST_LAUNCH\" != gemini ] || {command}")})
        };
        let hooks = ["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"]
            .map(|event| (event.into(), json!([{"hooks": [hook(event)]}])));

        let mut notes = Vec::new();
        // Naming any policy drops those of the settings. Ours goes last, since the first of equal priority wins.
        let own = if launch.arguments.has(POLICY) { Ok(Vec::new()) } else { settings.policies() };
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
                "If its tool sandbox is on, its shell can only read the desk; its file tool and ours still send."
                    .into(),
            );
        }
        let pane = std::env::var("TMUX_PANE").map_or("<session>".into(), |pane| shell_word(pane.as_bytes()));
        notes.push(format!(
            "It hears of mail during a turn and at its end. Once it is idle, only `st ding` can wake it: run it in \
             tmux, and beside it `st ding --tmux {pane} --identity {} --skip-low`.",
            launch.agent
        ));
        Ok(Plan {
            arguments: Vec::from_iter(launch.has_desk.then(|| format!("--include-directories={}", launch.folder))),
            late_arguments: policies.iter().map(|path| format!("--policy={path}")).collect(),
            late_place: launch.arguments.end_of(POLICY),
            files: vec![
                json_file(extension.join("gemini-extension.json"), &manifest),
                json_file(extension.join("hooks/hooks.json"), &json!({"hooks": serde_json::Map::from_iter(hooks)})),
                Change::text(policy, rules(launch, name)),
            ],
            notes,
            ..Plan::default()
        })
    }
}

/// At the lowest priority, so that any rule of the user's wins.
fn rules(launch: &Launch, server: &str) -> String {
    let path = serde_json::Value::from(&*launch.folder).to_string();
    // With no `..` below the desk. Gemini CLI would take a `(?:` for a nested repetition, and refuse it.
    let pattern =
        format!(r#"\x00"file_path":{}/([^."\\]|\.[^."\\])*""#, regex_lite::escape(path.trim_end_matches('"')));
    let allow = "decision = \"allow\"\npriority = 0\nmodes = [\"default\", \"autoEdit\"]\n";
    let writes = launch.has_desk.then(|| {
        format!("[[rule]]\ntoolName = [\"write_file\", \"replace\"]\nargsPattern = {}\n{allow}\n", Value::from(pattern))
    });
    // On GitHub its shell gets none of our variables, so `st` would not know that an agent runs it.
    let is_on_github = env_path("GITHUB_SHA").is_some() || std::env::var("SURFACE").is_ok_and(|name| name == "Github");
    let commands = (!is_on_github).then(|| {
        format!("[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {}\n{allow}", json!(super::COMMANDS))
    });
    format!(
        "[[rule]]\nmcpName = \"{server}\"\ntoolName = \"*\"\n{allow}\n{}{}",
        writes.unwrap_or_default(),
        commands.unwrap_or_default(),
    )
}
