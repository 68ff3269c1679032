//! `st task`: your own tasks.

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result};
use smalltalk_store::tasks::{NewTask, State};
use smalltalk_store::text::one_line;
use smalltalk_store::{Day, FileName, Priority};

use super::tasks::{Filter, Item};
use crate::output::Out;
use crate::request::args::{given, suggest, tags};
use crate::request::input::{self, Editor};
use crate::request::locate;

super::group! {
    /// Create a task
    New(New),
    /// List your tasks
    Ls(Ls),
    /// Change a task's state
    Status(SetState),
    /// Mark a task as done
    Done(Done),
    /// Open a task in $EDITOR
    Edit(Edit),
}

#[derive(clap::Args)]
struct New {
    /// What is to be done, or - for stdin
    #[arg(value_name = "title")]
    title: Option<String>,
    /// How urgent it is
    #[arg(long, value_parser = suggest(Priority::ALL.map(Priority::as_str)))]
    priority: Option<String>,
    /// Tags, with commas between them; may be repeated
    #[arg(long, value_name = "T,T")]
    tag: Vec<String>,
    /// When it is due
    #[arg(long, value_name = "YYYY-MM-DD")]
    due: Option<String>,
    /// Copy the body of a message in your inbox or archive
    #[arg(long, value_name = "FILE")]
    from_message: Option<String>,
    /// Do not open the editor
    #[arg(long)]
    no_edit: bool,
}

impl New {
    fn run(self, out: &mut Out) -> Result<()> {
        let priority = |word| {
            Priority::from_word(word).with_context(|| format!("invalid priority: {word} (use low, normal or high)"))
        };
        let task = NewTask {
            title: input::line(given(&self.title).context("task new requires a <title>")?)?,
            priority: given(&self.priority).map(priority).transpose()?,
            tags: tags(&self.tag),
            due: given(&self.due).map(|due| Day::parse(due).map_or(due.into(), |day| day.to_string())),
            body: String::new(),
        };
        task.render()?;
        let client = locate::client()?;
        let name = client.add_task(&task, given(&self.from_message).map(locate::reference).transpose()?.as_ref())?;
        out.names([&name])?;
        out.flush()?;
        match Editor::from_env() {
            Ok(editor) if !self.no_edit && out.is_terminal() && std::io::stdin().is_terminal() => {
                editor.edit(client.store().open_task(&client.me()?, &name)?.path())
            }
            _ => Ok(()),
        }
    }
}

#[derive(clap::Args)]
struct Ls {
    #[command(flatten)]
    filter: Filter,
    /// Print a JSON array, with the bodies
    #[arg(long)]
    json: bool,
}

impl Ls {
    fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let agent = client.me()?;
        let items = self.filter.apply(client.store().tasks(&agent)?).map(|task| Item::new(None, task));
        match self.json {
            true => out.json_array(items.map(|item| item.with_body(client.store(), &agent)))?,
            false => items.into_iter().try_for_each(|item| item.print(out))?,
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct SetState {
    /// The task's file name
    #[arg(value_name = "file")]
    file: String,
    /// The new state
    #[arg(value_name = "state", value_parser = suggest(State::ALL.map(State::as_str)))]
    state: String,
}

impl SetState {
    fn run(self, out: &mut Out) -> Result<()> {
        let name = FileName::new(&self.file)?;
        let state = self.state.parse::<State>()?;
        let client = locate::client()?;
        let before = client.set_task_state(&name, state)?;
        let agent = client.me()?;
        Ok(writeln!(out, "{agent}/{name}: {} → {}", one_line(&before), state.as_str())?)
    }
}

#[derive(clap::Args)]
struct Done {
    /// The task's file name
    #[arg(value_name = "file")]
    file: String,
}

impl Done {
    fn run(self, out: &mut Out) -> Result<()> {
        SetState { file: self.file, state: State::Done.as_str().into() }.run(out)
    }
}

#[derive(clap::Args)]
struct Edit {
    /// The task's file name
    #[arg(value_name = "file")]
    file: String,
}

impl Edit {
    fn run(self, _: &mut Out) -> Result<()> {
        let name = FileName::new(&self.file)?;
        let client = locate::client()?;
        let document = client.store().open_task(&client.me()?, &name)?;
        Editor::from_env()?.edit(document.path())
    }
}
