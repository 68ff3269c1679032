//! The board of jobs. With none, the pane takes no room.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use smalltalk_store::plan::JobState;

use super::{counted_title, fill, highlighted, paint, titled};
use crate::output::Tone;
use crate::top::app::{App, Pane};
use crate::top::text::{age, columns, fit};

pub fn height(app: &App, most: u16) -> u16 {
    if app.jobs.is_empty() { 0 } else { usize::from(most).min(app.jobs.len() + 1) as u16 }
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, now: u64) {
    let rows = app.job.in_view(app.jobs.len(), area.height.saturating_sub(1).into());
    let title = counted_title("Board", &rows, app.jobs.len() + app.jobs_left);
    let area = titled(frame, area, app, Pane::Board, &title);
    let width = usize::from(area.width);
    let cells: Vec<_> = app.jobs.iter().map(|job| job.cells(now)).collect();
    let widest = |cell: usize| cells.iter().map(|cells| columns(&cells[cell])).max().unwrap_or(0).min(width / 4);
    let name_width = widest(1);
    let who_width = widest(2);
    let lines = rows.map(|row| {
        let job = &app.jobs[row];
        let [state, name, who, _, detail] = &cells[row];
        let tone = match job.state {
            JobState::Ready if app.me.as_ref() == Some(&job.to) => Tone::Warning,
            JobState::Ready => Tone::Plain,
            JobState::Doing => Tone::Good,
            JobState::Waiting | JobState::Done | JobState::Archived => Tone::Faint,
            JobState::Failed | JobState::Blocked => Tone::Bad,
        };
        let mut line = Line::from(vec![
            paint(tone, format!("  {state:9}")),
            paint(Tone::Strong, fit(name, name_width)),
            paint(Tone::Agent, format!("  {}", fit(who, who_width))),
            paint(Tone::Faint, format!("{:>5}  ", age(job.since, now))),
        ]);
        line.push_span(fit(detail, width.saturating_sub(line.width())));
        if app.focus == Pane::Board && row == app.job.row { highlighted(line) } else { line }
    });
    fill(frame, area, lines.collect(), "");
}
