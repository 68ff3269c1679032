//! What has been set for Codex. It is asked, since only it knows its layers and which projects it trusts.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::{Value, json};
use toml_edit::DocumentMut;

use super::arguments::Arguments;
use crate::process::background;
use crate::settings::user_file;

pub const SET: &[&str] = &["-c", "--config"];
const PATIENCE: Duration = Duration::from_secs(30);

/// The layers, strongest first.
#[derive(Deserialize)]
pub struct Config {
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    name: Value,
    config: Value,
    disabled_reason: Option<String>,
}

impl Layer {
    fn is(&self, kind: &str) -> bool {
        self.name["type"] == kind
    }
}

impl Config {
    pub fn ask(arguments: &Arguments, user_settings: &Path) -> Result<Self> {
        let folder = std::path::absolute(arguments.last(&["-C", "--cd"]).unwrap_or("."))?;
        let mut config: Self = serde_json::from_value(read(&folder, &arguments.values(SET))?)?;
        // The server takes neither of these flags.
        if let Some(name) = arguments.last(&["-p", "--profile"]) {
            let path = user_settings.with_file_name(format!("{name}.config.toml"));
            let profile: DocumentMut = user_file::read(&path)?.unwrap_or_default().parse()?;
            let layer =
                Layer { name: Value::Null, config: toml_edit::de::from_document(profile)?, disabled_reason: None };
            let place = config.layers.iter().position(|layer| layer.is("user"));
            config.layers.insert(place.unwrap_or(config.layers.len()), layer);
        }
        if arguments.has(&["--ignore-user-config"]) {
            config.layers.retain(|layer| !layer.is("user"));
        }
        Ok(config)
    }

    /// The value in force at a JSON pointer.
    pub fn get(&self, pointer: &str) -> Option<&Value> {
        self.in_force().find_map(|config| config.pointer(pointer))
    }

    pub fn in_force(&self) -> impl Iterator<Item = &Value> {
        self.layers.iter().filter(|layer| layer.disabled_reason.is_none()).map(|layer| &layer.config)
    }

    /// The value that the user's own `-c` gives.
    pub fn on_command_line(&self, pointer: &str) -> Option<&Value> {
        self.layers.iter().find(|layer| layer.is("sessionFlags"))?.config.pointer(pointer)
    }

    /// Whether it is set by a project that the user may yet trust as Codex starts.
    pub fn is_pending(&self, pointer: &str) -> bool {
        let is_undecided = |layer: &&Layer| {
            layer.disabled_reason.as_ref().is_some_and(|reason| !reason.contains("marked as untrusted"))
        };
        self.layers.iter().filter(is_undecided).any(|layer| layer.config.pointer(pointer).is_some())
    }
}

/// One `config/read` of a server that is started for it.
fn read(folder: &Path, settings: &[&str]) -> Result<Value> {
    let client = json!({"name": "smalltalk", "version": env!("CARGO_PKG_VERSION")});
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}});
    let question =
        json!({"id": 2, "method": "config/read", "params": {"cwd": folder.to_string_lossy(), "includeLayers": true}});

    let mut command = Command::new("codex");
    command.arg("app-server").args(settings.iter().flat_map(|setting| ["-c", setting]));
    let server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut server = server.context("cannot run codex")?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("codex has no pipes")?;
    let (sender, answers) = mpsc::channel();
    background::spawn("codex config", move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let messages = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        messages.filter(|message| message["id"] == 2).for_each(|answer| _ = sender.send(answer));
    })?;
    // A server that has ended shows in the lack of an answer.
    _ = writeln!(input, "{hello}\n{}\n{question}", json!({"method": "initialized"}));
    let answer = answers.recv_timeout(PATIENCE);
    // The end of its input also stops the program behind npm's wrapper.
    drop(input);
    _ = server.kill();
    server.wait()?;

    let mut answer = answer.map_err(|_| anyhow!("`codex app-server` gave no answer"))?;
    let result = answer.get_mut("result").map(Value::take);
    result.with_context(|| answer["error"]["message"].to_string())
}
