//! The tidy check, which notices that mail has been left lying in an inbox.

use std::time::{Duration, SystemTime};

use smalltalk_store::{Agent, Mailbox, Result, Status, Store};

pub const CHECK_EVERY: Duration = Duration::from_secs(20 * 60);
const OVERDUE_AFTER: Duration = Duration::from_secs(10 * 60);

/// Mail that has lain in the inbox for too long.
#[derive(Debug, PartialEq, Eq)]
pub struct Drift {
    pub count: usize,
    /// The age of the oldest, such as `12m`.
    pub oldest: String,
}

/// Reports drift once, and again only after the inbox has been tidy.
#[derive(Default)]
pub struct Tidy {
    has_reported: bool,
}

impl Tidy {
    /// Calls `report` if drift has begun. If that returns false, the next check tries again.
    pub fn check(&mut self, store: &Store, agent: &Agent, report: impl FnOnce(Drift) -> bool) -> Result<()> {
        if matches!(store.status(agent), Status::Busy | Status::Dnd | Status::Unknown) {
            return Ok(());
        }
        self.has_reported = drift(store, agent)?.is_some_and(|drift| self.has_reported || report(drift));
        Ok(())
    }
}

fn drift(store: &Store, agent: &Agent) -> Result<Option<Drift>> {
    let (mailboxes, now) = (store.mailboxes(agent)?, SystemTime::now());
    let Some(inbox) = mailboxes.dir(Mailbox::Inbox) else { return Ok(None) };
    let names = mailboxes.unread()?;
    let ages: Vec<_> = (names.iter().filter(|name| name.message_id().is_some()))
        .filter_map(|name| now.duration_since(inbox.stat_file(name).ok()??.modified).ok())
        .filter(|age| *age > OVERDUE_AFTER)
        .collect();
    Ok(ages.iter().max().map(|oldest| Drift { count: ages.len(), oldest: rounded(*oldest) }))
}

/// An age to the nearest whole unit.
fn rounded(age: Duration) -> String {
    let seconds = age.as_secs();
    let unit = [86_400, 3600, 60].into_iter().find(|unit| seconds >= *unit).unwrap_or(1);
    smalltalk_store::format_age((seconds + unit / 2).saturating_mul(1000) / (unit * 1000) * (unit * 1000))
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    #[test]
    fn an_age_goes_to_the_nearest_unit() {
        let ages = [45, 12 * 60 + 29, 12 * 60 + 30, 3590, 2 * 3600 - 60, 3 * 86_400 + 60];
        assert_eq!(ages.map(|age| rounded(Duration::from_secs(age))), ["45s", "12m", "13m", "1h", "2h", "3d"]);
    }

    #[test]
    fn drift_is_reported_when_it_begins_and_not_while_the_agent_is_busy() {
        let root = tempfile::tempdir().unwrap();
        let (store, agent) = (Store::new(root.path()).with_durability(false), Agent::new("bob").unwrap());
        store.create_agent(&agent).unwrap();
        let path = |name: &str| root.path().join("bob/inbox").join(name);
        let put = |name: &str, minutes: u64| {
            let time = SystemTime::now() - Duration::from_secs(minutes * 60);
            File::create(path(name)).unwrap().set_modified(time).unwrap();
        };
        let mut tidy = Tidy::default();
        let mut check = |succeeds: bool| {
            let mut found = None;
            tidy.check(&store, &agent, |drift| found.replace(drift).is_none() && succeeds).unwrap();
            found.map(|drift| (drift.count, drift.oldest))
        };

        put("1780000000000-young0.md", 1);
        put("outside.md", 120);
        assert_eq!(check(true), None);
        put("1780000000000-old000.md", 120);
        store.set_status(&agent, Status::Busy).unwrap();
        assert_eq!(check(true), None);
        store.set_status(&agent, Status::Away).unwrap();
        assert_eq!(check(false), Some((1, "2h".into())));
        assert_eq!(check(true), Some((1, "2h".into())));
        assert_eq!(check(true), None);
        std::fs::remove_file(path("1780000000000-old000.md")).unwrap();
        assert_eq!(check(true), None);
        put("1780000000000-old001.md", 180);
        assert_eq!(check(true), Some((1, "3h".into())));
    }
}
