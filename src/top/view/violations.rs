//! The violations, newest first, each with its hint.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use smalltalk_store::violations::Violation;

use super::{fill, highlighted, paint, titled};
use crate::output::Tone;
use crate::top::app::{App, Pane};
use crate::top::text::{age, fit, wrap};

const INDENT: &str = "      ";

/// As many rows as the events fill, up to `most`.
pub fn height(app: &App, width: u16, most: u16) -> u16 {
    let rows = app.violations.iter().take(most.into()).map(|event| 1 + hint(event, width.into()).count());
    (1 + rows.sum::<usize>().max(1)).min(most.into()) as u16
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, now: u64) {
    let title = match (app.violations.len(), app.violation.row) {
        (0, _) => "Violations".into(),
        (count, 0) => format!("Violations {count}"),
        (count, row) => format!("Violations {} of {count}", row + 1),
    };
    let area = titled(frame, area, app, Pane::Violations, &title);
    let width = usize::from(area.width);
    let events = app.violations.iter().skip(app.violation.row).enumerate();
    let lines = events.flat_map(|(position, event)| {
        let summary = summary(event, width, now);
        let summary = if position == 0 && app.focus == Pane::Violations { highlighted(summary) } else { summary };
        [summary].into_iter().chain(hint(event, width))
    });
    fill(frame, area, lines.take(area.height.into()).collect(), "none");
}

fn hint(event: &Violation, width: usize) -> impl Iterator<Item = Line<'static>> {
    let lines = wrap(&event.hint, width.saturating_sub(INDENT.len()));
    lines.into_iter().map(|line| paint(Tone::Faint, format!("{INDENT}{line}")).into())
}

fn summary(event: &Violation, width: usize, now: u64) -> Line<'static> {
    let repeats = event.count.map(|count| format!(" ×{count}")).unwrap_or_default();
    let mut line = Line::from(vec![
        paint(Tone::Faint, format!("{:>5} ", age(event.ts, now))),
        paint(event.kind.into(), format!("{} {}{repeats} ", event.kind, event.rule)),
        paint(Tone::Agent, event.agent.as_ref().map(|agent| format!("{agent} ")).unwrap_or_default()),
    ]);
    line.push_span(fit(&format!("{} {}", event.op, event.path), width.saturating_sub(line.width())));
    line
}
