//! `st top`: the live view of a tree.
//!
//! The threads of [`feed`] read the tree and send [`Update`]s. The [`App`] takes updates and keys, and
//! [`view`] draws it. The only files that the screen waits for are the messages that it shows.

mod actions;
mod app;
mod feed;
mod filter;
mod keys;
mod line_editor;
mod model;
mod screen;
#[cfg(test)]
mod tests;
mod text;
mod transcript;
mod view;

use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ratatui::crossterm::event::{self, Event};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use smalltalk_store::Client;

use crate::process::{background, signal};
use app::App;
use keys::Flow;
use model::Update;
use screen::Screen;

/// Ages are shown in minutes, and a status goes stale without an event.
const REDRAW_EVERY: Duration = Duration::from_secs(30);

enum Input {
    Update(Update),
    Terminal(std::io::Result<Event>),
    Signal(i32),
}

/// Shows the client's tree until the user quits. Writing and archiving need an actor.
pub fn run(client: &Client, has_colour: bool) -> Result<()> {
    let (sender, inputs) = mpsc::channel();
    let signals = sender.clone();
    let keys = sender.clone();
    signal::on(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP], move |signal| _ = signals.send(Input::Signal(signal)))?;
    let mut app = App::new(client);
    let mut screen = Screen::open(has_colour).context("cannot take over the terminal")?;
    screen.draw(|frame| view::draw(frame, &mut app, SystemTime::now()))?;
    background::spawn("keys", move || while keys.send(Input::Terminal(event::read())).is_ok() {})?;
    feed::start(client, move |update| _ = sender.send(Input::Update(update)))?;
    loop {
        for input in inputs.recv_timeout(REDRAW_EVERY).into_iter().chain(inputs.try_iter()) {
            let flow = match input {
                Input::Update(update) => {
                    app.learn(update);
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
