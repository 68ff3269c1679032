//! The bottom of the screen: the keys, the outcome of the last one, and the editor.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use unicode_segmentation::UnicodeSegmentation;

use super::paint;
use crate::output::Tone;
use crate::top::app::{App, Mode, Pane};
use crate::top::line_editor::LineEditor;
use crate::top::text::{columns, fit, wrap};

pub fn height(app: &App, screen: Rect) -> u16 {
    (status(app, screen.width.into()).len() + usize::from(prompt(app).is_some())).min(usize::from(screen.height)) as u16
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let width = usize::from(area.width);
    let mut lines = status(app, width);
    if let Some((label, editor)) = prompt(app) {
        let label = fit(&label, columns(&label).min(width / 2));
        let room = width - columns(&label);
        let [before, after] = [&editor.before, &editor.after].map(|text| text.replace('\n', "↵").replace('\t', " "));
        let before = tail(&before, room.saturating_sub(1));
        frame.set_cursor_position((
            area.x + (columns(&label) + columns(before)) as u16,
            area.bottom().saturating_sub(1),
        ));
        let after = fit(&after, room - columns(before));
        lines.push(Line::from(vec![paint(Tone::Agent, label), paint(Tone::Plain, before), after.into()]));
    }
    frame.render_widget(Paragraph::new(lines), area);
}

fn prompt(app: &App) -> Option<(String, &LineEditor)> {
    match &app.mode {
        Mode::Filtering(editor) => Some((" /".into(), editor)),
        Mode::Writing(to, editor) => Some((format!(" to {}: ", to.agents.first()?), editor)),
        Mode::Finishing(job, editor) => Some((format!(" finish {}: ", job.label()), editor)),
        Mode::Browsing | Mode::Help => None,
    }
}

fn status(app: &App, width: usize) -> Vec<Line<'static>> {
    if let Some((tone, notice)) = &app.notice {
        let lines = wrap(notice, width.saturating_sub(1)).into_iter().take(4);
        return lines.map(|line| paint(*tone, format!(" {line}")).into()).collect();
    }
    let keys = match app.mode {
        Mode::Browsing if app.focus == Pane::Members => " ? help  q quit  Tab pane  Enter threads  c write",
        Mode::Browsing if app.focus == Pane::Needs => " ? help  q quit  Tab pane",
        Mode::Browsing if app.focus == Pane::Board => " ? help  q quit  Tab pane  Enter read  f finish",
        Mode::Browsing => " ? help  q quit  Tab pane  / filter  c write  r reply  a archive",
        Mode::Help => " Any key closes the help",
        Mode::Filtering(_) => " Words, @name, is:unread  Enter keep  Esc clear",
        Mode::Writing(..) | Mode::Finishing(..) => " Enter send  Ctrl-J new line  Esc cancel",
    };
    let who = app.me.as_ref().map_or(" read-only ".into(), |me| format!(" as {me} "));
    let room = width.saturating_sub(who.len()).max(width / 2);
    vec![Line::from(vec![paint(Tone::Faint, fit(keys, room)), paint(Tone::Agent, who)])]
}

/// The longest end of `text` that fits in `width` columns.
fn tail(text: &str, width: usize) -> &str {
    let mut used = 0;
    let fitting = text.grapheme_indices(true).rev().take_while(|(_, grapheme)| {
        used += columns(grapheme);
        used <= width
    });
    fitting.last().map_or("", |(start, _)| &text[start..])
}
