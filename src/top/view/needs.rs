//! What needs a person. With none, the pane takes no room.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use smalltalk_store::text::one_line;

use super::{counted_title, fill, highlighted, paint, titled};
use crate::output::Tone;
use crate::top::app::{App, Pane};
use crate::top::text::{age, columns, fit};

/// With the focus, the selected need's commands are shown whole below the list, so that they can be copied.
fn commands(app: &App, width: u16) -> Vec<String> {
    let Some(need) = app.needs.get(app.need.row).filter(|_| app.focus == Pane::Needs) else { return Vec::new() };
    let lines = [need.cure()].into_iter().chain(need.dismiss.iter().map(|command| format!("or dismiss: {command}")));
    lines.flat_map(|line| continued(&line, width.into())).collect()
}

/// A line that is cut ends in a backslash, or a shell would run half of a command.
fn continued(command: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for character in one_line(command).chars() {
        if !line.is_empty() && columns(&line) + 3 > width {
            lines.push(std::mem::take(&mut line) + "\\");
        }
        line.push(character);
    }
    lines.push(line);
    lines
}

pub fn height(app: &App, width: u16, most: u16) -> u16 {
    let wanted = app.needs.len() + 1 + commands(app, width).len();
    if app.needs.is_empty() { 0 } else { usize::from(most).min(wanted) as u16 }
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, now: u64) {
    let commands = commands(app, area.width);
    let room = usize::from(area.height).saturating_sub(1 + commands.len()).max(1);
    let rows = app.need.in_view(app.needs.len(), room);
    let area = titled(frame, area, app, Pane::Needs, &counted_title("Needs", &rows, app.needs.len()));
    let width = usize::from(area.width);
    let text_width = app.needs.iter().map(|need| columns(&need.text)).max().unwrap_or(0).min(width / 2);
    let lines = rows.map(|row| {
        let need = &app.needs[row];
        let mut line = Line::from(vec![
            paint(Tone::Warning, format!("  {:8}", need.kind.as_str())),
            paint(Tone::Faint, format!("{:>5}  ", age(need.since, now))),
            paint(Tone::Strong, fit(&need.text, text_width) + "  "),
        ]);
        line.push_span(fit(&need.cure(), width.saturating_sub(line.width())));
        if app.focus == Pane::Needs && row == app.need.row { highlighted(line) } else { line }
    });
    fill(frame, area, lines.chain(commands.into_iter().map(Line::from)).collect(), "");
}
