//! The members: status, unread count, when each last did something, what it is doing, and current task.

use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use smalltalk_store::unix_millis;

use super::{counted_title, fill, highlighted, paint, titled};
use crate::output::Tone;
use crate::top::app::{App, Pane};
use crate::top::text::{age, columns, fit};

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, now: SystemTime) {
    let members = app.roster.as_ref().map(|roster| roster.overview.members(now)).unwrap_or_default();
    let rows = app.member.in_view(members.len(), area.height.saturating_sub(1).into());
    let area = titled(frame, area, app, Pane::Members, &counted_title("Members", &rows, members.len()));
    let Some(roster) = &app.roster else { return fill(frame, area, Vec::new(), "reading…") };
    let longest = members.iter().map(|member| member.identity.as_str().len()).max().unwrap_or(0);
    let name_width = longest.min(usize::from(area.width) / 4);
    let lines = rows.map(|row| {
        let (member, activity) = (&members[row], members[row].activity.clone().unwrap_or_default());
        let unread = if activity.inbox == 0 { String::new() } else { format!("{} unread", activity.inbox) };
        let last_deed = app.last_sent.as_ref().and_then(|sent| member.last_deed(sent));
        let seen = last_deed.map(|then| age(then, unix_millis(now))).unwrap_or_default();
        let is_queue = roster.overview.is_queue(&member.identity, app.last_sent.as_ref());
        let mut line = Line::from(vec![
            paint(Tone::Agent, format!("  {}  ", fit(member.identity.as_str(), name_width))),
            paint(member.status.into(), format!("{:9}", member.standing(is_queue))),
            paint(Tone::Strong, format!("{unread:>13}")),
            paint(Tone::Faint, format!("{seen:>6}  ")),
        ]);
        if let Some(heard) = app.activities.get(&member.identity) {
            let room = usize::from(area.width).saturating_sub(line.width());
            let text = format!("{}  ", heard.describe(unix_millis(now)));
            line.push_span(paint(heard.doing.into(), fit(&text, columns(&text).min(room))));
        }
        let task = roster.tasks.get(row).map_or("", String::as_str);
        line.push_span(fit(task, usize::from(area.width).saturating_sub(line.width())));
        if app.focus == Pane::Members && row == app.member.row { highlighted(line) } else { line }
    });
    fill(frame, area, lines.collect(), "nobody yet");
}
