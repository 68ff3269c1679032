//! `st top`: the live view of a tree.
//!
//! The threads of [`feed`] read the tree and send [`News`]. The [`App`] takes news and keys, and
//! [`view`] draws it. The only files that the screen waits for are the messages that it shows.

mod actions;
mod app;
mod editor;
mod feed;
mod filter;
mod keys;
mod model;
mod screen;
#[cfg(test)]
mod tests;
mod text;
mod transcript;
mod view;

use std::sync::mpsc::{self, Sender};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ratatui::crossterm::event::{self, Event};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use smalltalk_store::{Agent, Store};

use app::App;
use keys::Flow;
use model::News;
use screen::Screen;

/// Ages are shown in minutes, and a status goes stale without an event.
const REDRAW_EVERY: Duration = Duration::from_secs(30);

enum Input {
    News(News),
    Terminal(std::io::Result<Event>),
    Signal(i32),
}

/// Shows `store` until the user quits. Replying and archiving need `me`.
pub fn run(store: &Store, me: Option<Agent>, has_colour: bool) -> Result<()> {
    let (sender, inputs) = mpsc::channel();
    forward_signals(sender.clone())?;
    let mut app = App::new(store, me);
    let mut screen = Screen::open(has_colour).context("cannot take over the terminal")?;
    screen.draw(|frame| view::draw(frame, &mut app, SystemTime::now()))?;
    forward_keys(sender.clone())?;
    feed::start(store, move |news| _ = sender.send(Input::News(news)))?;
    loop {
        for input in inputs.recv_timeout(REDRAW_EVERY).into_iter().chain(inputs.try_iter()) {
            let flow = match input {
                Input::News(news) => {
                    app.learn(news);
                    Flow::Continue
                }
                Input::Terminal(event) => app.handle(event.context("cannot read the keyboard")?),
                Input::Signal(SIGTSTP) => Flow::Suspend,
                Input::Signal(_) => Flow::Quit,
            };
            match flow {
                Flow::Continue => {}
                Flow::Repaint => screen.reset()?,
                Flow::Suspend => screen.suspend()?,
                Flow::Quit => return Ok(()),
            }
        }
        screen.draw(|frame| view::draw(frame, &mut app, SystemTime::now()))?;
    }
}

fn forward_signals(sender: Sender<Input>) -> Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP]).context("cannot handle signals")?;
    spawn("signals", move || signals.forever().for_each(|signal| _ = sender.send(Input::Signal(signal))))
}

fn forward_keys(sender: Sender<Input>) -> Result<()> {
    spawn("keys", move || while sender.send(Input::Terminal(event::read())).is_ok() {})
}

/// The thread ends with the process.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).context("cannot start a thread; raise the limit on processes (`ulimit -u`)")
}
