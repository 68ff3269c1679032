//! Drawing the app: the layout here, and a file for each pane.

mod board;
mod footer;
mod holds;
mod members;
mod needs;
mod threads;
mod transcript;
mod violations;

use std::ops::Range;
use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear, Padding, Paragraph};
use smalltalk_store::unix_millis;

use super::app::{App, Mode, Pane};
use super::keys::HELP;
use super::text::{columns, fit};
use crate::output::Tone;

/// On a narrower screen, the threads and the transcript take turns.
const SIDE_BY_SIDE: u16 = 64;

pub fn draw(frame: &mut Frame<'_>, app: &mut App, now: SystemTime) {
    let screen = frame.area();
    // A pane at the edge gets more of the screen while it has the focus.
    let extras = [app.needs.len(), app.jobs.len(), app.holds.len()].iter().filter(|rows| **rows > 0).count();
    let parts = 3 + extras.max(1) as u16;
    let share = |pane| if app.focus == pane { screen.height / 2 } else { screen.height / parts };
    let members = app.roster.as_ref().map_or(0, |roster| roster.tasks.len());
    let heights = [
        Constraint::Length(needs::height(app, screen.width, share(Pane::Needs))),
        Constraint::Length(usize::from(share(Pane::Members)).min(members.max(1) + 1) as u16),
        Constraint::Length(board::height(app, share(Pane::Board))),
        Constraint::Length(holds::height(app, share(Pane::Holds))),
        Constraint::Fill(1),
        Constraint::Length(violations::height(app, screen.width, share(Pane::Violations))),
        Constraint::Length(footer::height(app, screen)),
    ];
    let [urgent, top, jobs, held, middle, bottom, footer] = Layout::vertical(heights).areas(screen);
    members::draw(frame, top, app, now);
    let now = unix_millis(now);
    needs::draw(frame, urgent, app, now);
    board::draw(frame, jobs, app, now);
    holds::draw(frame, held, app, now);
    if screen.width >= SIDE_BY_SIDE {
        let widths = [Constraint::Percentage(42), Constraint::Fill(1)];
        let [left, right] = Layout::horizontal(widths).spacing(1).areas(middle);
        threads::draw(frame, left, app, now);
        transcript::draw(frame, right, app, now);
    } else if app.focus == Pane::Transcript {
        transcript::draw(frame, middle, app, now);
    } else {
        threads::draw(frame, middle, app, now);
    }
    violations::draw(frame, bottom, app, now);
    footer::draw(frame, footer, app);
    if matches!(app.mode, Mode::Help) {
        draw_help(frame);
    }
}

fn draw_help(frame: &mut Frame<'_>) {
    let area = frame.area().centered(Constraint::Length(74), Constraint::Length(HELP.len() as u16 + 2));
    let lines = HELP.map(|(keys, effect)| Line::from(vec![paint(Tone::Agent, fit(keys, 20)), effect.into()]));
    let block = Block::bordered().title(" Keys ").padding(Padding::horizontal(1));
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines.to_vec()).block(block), area);
}

/// The title of a list of `count` rows, of which `rows` are in view.
fn counted_title(name: &str, rows: &Range<usize>, count: usize) -> String {
    match count {
        0 => name.into(),
        _ if (1..count).contains(&rows.len()) => format!("{name} {}–{} of {count}", rows.start + 1, rows.end),
        _ => format!("{name} {count}"),
    }
}

/// Draws a pane's title, and gives the room below it.
fn titled(frame: &mut Frame<'_>, area: Rect, app: &mut App, pane: Pane, title: &str) -> Rect {
    let title = fit(title, columns(title).min(usize::from(area.width).saturating_sub(4)));
    let (rule, name) = match app.focus == pane {
        true => (style(Tone::Agent), Style::new().cyan().bold().reversed()),
        false => (style(Tone::Faint), Style::new().bold().not_dim()),
    };
    let title = Line::from(vec!["─".into(), Span::styled(format!(" {title} "), name)]);
    let block = Block::new().borders(Borders::TOP).border_style(rule).title(title);
    let inner = block.inner(area);
    frame.render_widget(block, area);
    if app.focus == pane {
        app.page_rows = inner.height.into();
    }
    inner
}

/// Fills `area` with `lines`, or with `otherwise` if there are none.
fn fill(frame: &mut Frame<'_>, area: Rect, mut lines: Vec<Line<'_>>, otherwise: &str) {
    if lines.is_empty() {
        lines.push(paint(Tone::Faint, format!("  {otherwise}")).into());
    }
    frame.render_widget(Paragraph::new(lines), area);
}

/// A row that is selected in the focused pane, in one colour so that it reads as a bar.
fn highlighted(line: Line<'_>) -> Line<'_> {
    line.spans.into_iter().map(|span| span.style(Style::new().reversed())).collect()
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Agent => Style::new().cyan(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => Style::new().dim(),
        Tone::Good => Style::new().green(),
        Tone::Warning => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    }
}

fn paint(tone: Tone, text: impl Into<String>) -> Span<'static> {
    Span::raw(text.into()).style(style(tone))
}
