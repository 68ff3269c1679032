//! The claimed jobs and the locks, each with its holder. With none, the pane takes no room.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{counted_title, fill, highlighted, paint, titled};
use crate::output::Tone;
use crate::top::app::{App, Pane};
use crate::top::text::{age, fit};

pub fn height(app: &App, most: u16) -> u16 {
    if app.holds.is_empty() { 0 } else { usize::from(most).min(app.holds.len() + 1) as u16 }
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, now: u64) {
    let rows = app.hold.in_view(app.holds.len(), area.height.saturating_sub(1).into());
    let area = titled(frame, area, app, Pane::Holds, &counted_title("Held", &rows, app.holds.len()));
    let width = usize::from(area.width);
    let name_width = app.holds.iter().map(|held| held.holder.as_str().len()).max().unwrap_or(0).min(width / 4);
    let lines = rows.map(|row| {
        let held = &app.holds[row];
        let attempt = if held.attempt > 1 { format!(" attempt {}", held.attempt) } else { String::new() };
        let holder = paint(Tone::Agent, format!("  {}  ", fit(held.holder.as_str(), name_width)));
        let end = [paint(Tone::Warning, attempt), paint(Tone::Faint, format!(" {:>3}", age(held.since, now)))];
        let room = width.saturating_sub(end.iter().chain([&holder]).map(|span| span.width()).sum());
        let line: Line<'_> = [holder, fit(&held.what, room).into()].into_iter().chain(end).collect();
        if app.focus == Pane::Holds && row == app.hold.row { highlighted(line) } else { line }
    });
    fill(frame, area, lines.collect(), "");
}
