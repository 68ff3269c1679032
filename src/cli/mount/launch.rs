//! `st launch`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use smalltalk_store::MessageId;
use smalltalk_store::text::{one_line, shell_path};

use super::run::{Seat, Seating};
use super::waking;
use crate::harness::conversations::{self, LAUNCH_FOLDER};
use crate::harness::notices::Listener;
use crate::harness::notices::nesting::LAUNCH_ID;
use crate::harness::{self, Arguments, Harness, Launch, Plan, resuming};
use crate::output::{Out, note};
use crate::persona;
use crate::process::exit::{self, Exit};
use crate::request::locate::is_on_path;

#[derive(clap::Args)]
pub struct Args {
    /// The harness
    #[arg(value_name = "harness", value_parser = harness::parser(true))]
    harness: &'static Harness,
    #[command(flatten)]
    seating: Seating,
    /// Add a role's standing instructions to the briefing, as `st persona` prints them
    #[arg(long, value_name = "ROLE")]
    persona: Option<String>,
    /// A folder of overlays for the persona; repeatable
    #[arg(long, value_name = "DIR", requires = "persona")]
    overlays: Vec<PathBuf>,
    /// Resume the agent's last conversation with this harness in this folder, or else start a new one
    #[arg(long)]
    resume: bool,
    /// The first prompt of a new conversation. A resumed one does not get it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Show the files, the environment and the command, and run nothing
    #[arg(long)]
    print: bool,
    /// The harness's own arguments
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let harness = self.harness;
        let name = harness.program;
        let seat = Seat::choose(self.seating)?;
        let mut launch = Launch {
            listener: Listener { store: seat.store.clone(), agent: seat.agent.clone() },
            folder: text(seat.desk().as_deref().unwrap_or(seat.store.root()))?,
            persona: self.persona.map(|role| persona::compose(&role, &self.overlays)).transpose()?,
            has_desk: seat.desk().is_some(),
            st: text(&std::env::current_exe().context("cannot find st's own path")?)?,
            arguments: Arguments(self.arguments),
            resumes_own: false,
        };
        let opened = resuming::open(harness, &mut launch, self.resume, self.prompt.as_deref())?;
        let mut plan = (harness.plan)(harness, &launch)?;
        plan.notes.extend(opened.clone());
        let launched = waking::describe(&plan)?;

        let mut command = seat.command(name);
        // In a sandbox, that folder is all that `st` can write.
        command.env("ST_ROOT", &launch.folder).env("ST_BIN", &launch.st).env("ST_LAUNCH", name);
        let (before, after) = launch.arguments.0.split_at(plan.late_place);
        command.envs(plan.env.clone()).args(&plan.arguments);
        command.args(before).args(&plan.late_arguments).args(after).args(plan.prompt);
        command.env(LAUNCH_ID, MessageId::fresh()?.to_string()).env(LAUNCH_FOLDER, conversations::here()?);
        if self.print {
            return print(&launch, &plan, &command, out);
        }
        if !is_on_path(name) {
            exit::complain(format_args!(
                "{name} is not installed, or not on PATH; `npm install -g {}` installs it",
                harness.package
            ));
            return Err(Exit(127).into());
        }
        let sitting = seat.take()?;
        let _ding = waking::begin(&launch, &plan, launched)?;
        launch.listener.keep_persona(launch.persona.as_deref())?;
        resuming::keep_outcome(&launch.listener, opened.as_deref())?;
        plan.files.iter().try_for_each(|file| file.apply())?;
        plan.notes.iter().for_each(|text| note!("st launch: {text}"));
        plan.companion.map_or(Ok(()), |start| start(launch.listener))?;
        sitting.run(command)
    }
}

fn text(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| one_line(text) == *text).map(String::from);
    text.with_context(|| {
        format!("a harness cannot be given the path {}, which is not plain text; choose another", shell_path(path))
    })
}

/// Comments, and then the command as a shell would take it.
fn print(launch: &Launch, plan: &Plan, command: &Command, out: &mut Out) -> Result<()> {
    let mut comment = |title: &str, body: &str| {
        writeln!(out, "# {}", one_line(title))?;
        body.lines().try_for_each(|line| writeln!(out, "{}", format!("#   {}", one_line(line)).trim_end()))
    };
    plan.notes.iter().try_for_each(|text| comment(text, ""))?;
    comment("The model is told:", &launch.briefing())?;
    for file in &plan.files {
        comment(&format!("Writes {}", shell_path(&file.path)), file.settings_text())?;
    }
    for (name, value) in command.get_envs() {
        writeln!(out, "{}={} \\", name.display(), shell_path(value.unwrap_or_default()))?;
    }
    write!(out, "{}", command.get_program().display())?;
    for word in command.get_args() {
        write!(out, "{}{}", if word.as_encoded_bytes().starts_with(b"-") { " \\\n  " } else { " " }, shell_path(word))?;
    }
    Ok(writeln!(out)?)
}
