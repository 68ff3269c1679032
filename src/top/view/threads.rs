//! The threads, the one with the newest message first.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use smalltalk_store::Agent;

use super::{fill, highlighted, paint, titled};
use crate::output::Tone;
use crate::top::app::{App, Pane};
use crate::top::model::Thread;
use crate::top::text::{age, fit};

/// From this width on, a row also names the thread's people.
const WITH_PEOPLE: usize = 56;

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, now: u64) {
    let (title, otherwise) = match &app.threads {
        None => ("Threads".into(), "reading…"),
        Some(all) if app.filter.is_empty() => (format!("Threads {}", all.len()), "no mail yet"),
        Some(all) => (format!("Threads {} of {} /{}", app.shown.len(), all.len(), app.filter), "nothing matches"),
    };
    let area = titled(frame, area, app, Pane::Threads, &title);
    let lines = app.thread.in_view(app.shown.len(), area.height.into()).map(|row| {
        let line = line(&app.shown[row], app, row == app.thread.row, area.width.into(), now);
        if app.focus == Pane::Threads && row == app.thread.row { highlighted(line) } else { line }
    });
    fill(frame, area, lines.collect(), otherwise);
}

fn line(thread: &Thread, app: &App, is_selected: bool, width: usize, now: u64) -> Line<'static> {
    let (mark, tone) = match thread.unread_by().next() {
        None => (" ", Tone::Plain),
        Some(_) if thread.unread_by().any(|agent| Some(agent) == app.me.as_ref()) => ("●", Tone::Strong),
        Some(_) => ("○", Tone::Plain),
    };
    let people = match width >= WITH_PEOPLE {
        true => format!(" {}", fit(&thread.people.iter().map(Agent::as_str).collect::<Vec<_>>().join(", "), width / 3)),
        false => String::new(),
    };
    let figures = format!(" {:>2} {:>3}", thread.messages.len(), age(thread.latest().millis(), now));
    let urgent = if thread.is_urgent(app.client.store()) { "! " } else { "" };
    let files = if thread.attachments.is_empty() { String::new() } else { format!(" +{}", thread.attachments.len()) };
    let start = [
        paint(Tone::Agent, if is_selected { ">" } else { " " }),
        paint(Tone::Warning, format!("{mark} ")),
        paint(Tone::Bad, urgent),
    ];
    let end = [paint(Tone::Warning, files), paint(Tone::Agent, people), paint(Tone::Faint, figures)];
    let room = width.saturating_sub(start.iter().chain(&end).map(|span| span.width()).sum());
    start.into_iter().chain([paint(tone, fit(&thread.subject, room))]).chain(end).collect()
}
