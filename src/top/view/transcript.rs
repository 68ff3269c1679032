//! The selected thread's messages, with a bar beside the one that a reply would answer.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use smalltalk_store::Priority;

use super::{fill, highlighted, paint, titled};
use crate::output::Tone;
use crate::top::app::{App, Pane};
use crate::top::model::Thread;
use crate::top::text::{age, columns, fit};
use crate::top::transcript::{Page, Text};

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, now: u64) {
    let thread = app.transcript.as_ref().map(|transcript| transcript.thread().clone());
    let title = thread.as_ref().map_or("Transcript", |thread| &thread.subject);
    let area = titled(frame, area, app, Pane::Transcript, title);
    let (Some(transcript), Some(thread)) = (&mut app.transcript, &thread) else { return };
    let width = usize::from(area.width).saturating_sub(2);
    let (spots, cursor) = (transcript.window(width, area.height.into()), transcript.cursor());
    let lines = spots.into_iter().map(|spot| {
        let page = transcript.page(spot.message);
        let text = &page.lines[spot.line];
        let is_current = spot.message == cursor.message && !matches!(text, Text::Gap);
        let mut line = Line::from(paint(Tone::Agent, if is_current { "▌ " } else { "  " }));
        match text {
            Text::Heading => line.extend(heading(&page, thread, spot.message, width, now)),
            Text::Subject(subject) => line.push_span(paint(Tone::Strong, fit(subject, width))),
            Text::Attachment(name) => line.push_span(paint(Tone::Warning, fit(&format!("+ {name}"), width))),
            Text::Body(body) => line.push_span(fit(body, width)),
            Text::Gap => line.push_span(fit("", width)),
        }
        if app.focus == Pane::Transcript && spot == cursor { highlighted(line) } else { line }
    });
    fill(frame, area, lines.collect(), "");
}

fn heading(page: &Page, thread: &Thread, position: usize, width: usize, now: u64) -> [Span<'static>; 4] {
    let message @ (id, mail) = &thread.messages[position];
    let (tone, priority) = match page.priority {
        Some(Priority::High) => (Tone::Bad, " high"),
        Some(Priority::Low) => (Tone::Faint, " low"),
        _ => (Tone::Plain, ""),
    };
    let from = &page.from;
    let unread = if thread.is_unread(message) { " unread" } else { "" };
    let facts = format!(" {} {:>3}", id.rand6(), age(id.millis(), now));
    let room = width.saturating_sub(priority.len() + unread.len() + facts.len());
    // A long `from` must not push the recipient out of sight.
    let from = fit(from, columns(from).min(room.saturating_sub(mail.agent.as_str().len() + 3).max(room / 2)));
    let people = fit(&format!("{from} → {}", mail.agent), room);
    [paint(Tone::Agent, people), paint(tone, priority), paint(Tone::Warning, unread), paint(Tone::Faint, facts)]
}
