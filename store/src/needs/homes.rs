//! Queues that other machines take part in, where what is known here is always a sync behind.

use super::row::{Need, NeedKind, Needs};
use crate::homes::HomeRecord;
use crate::plan::Pile;
use crate::text::counted;
use crate::{Agent, Store, unix_millis};

/// How long another machine may take to act, which is a few of a watch's default intervals.
const PATIENCE_MS: u64 = 2 * 60_000;

fn silent_key(queue: &Agent) -> String {
    format!("silent:{queue}")
}

impl Store {
    /// The homes that leave a worker here without an answer.
    pub(super) fn add_silent_homes(&self, needs: &mut Needs, now: u64) {
        for (queue, since) in self.holds().iter().flat_map(|holds| holds.unanswered_asks()) {
            let Some(home) = self.home_elsewhere(&queue) else { continue };
            if since + PATIENCE_MS > now {
                needs.look_again(Some(since + PATIENCE_MS), now);
                continue;
            }
            let brief = format!("{queue}'s home does not answer");
            let more = format!(
                ", so its workers here wait: sync with {}, or if it is gone for good, move the home here",
                home.place()
            );
            needs.rows.push(
                Need::new(NeedKind::Silent, silent_key(&queue), since, brief, &more).cured_by(home.take_command()),
            );
        }
    }

    /// Adds `unserved` for a pile that no worker here takes, unless another machine's workers may.
    pub(super) fn add_untaken(&self, needs: &mut Needs, pile: &Pile, unserved: Need, now: u64) {
        let queue = &pile.oldest.mail.agent;
        let home = self.home_elsewhere(queue);
        let due = self.last_stirred(pile, home.is_some()).map(|time| time + PATIENCE_MS);
        match home {
            _ if due > Some(now) => needs.look_again(due, now),
            Some(_) if needs.has(&silent_key(queue)) => {}
            Some(home) => needs.rows.push(left_lying(pile, &home)),
            None => needs.rows.push(unserved),
        }
    }

    /// When the oldest job came to this machine, or another machine last spoke of claims. `None` if no other takes
    /// part. Only this machine's clock sets a file's time of change.
    fn last_stirred(&self, pile: &Pile, has_home_elsewhere: bool) -> Option<u64> {
        let me = self.is_marked().then(|| self.known_machine().ok())?.flatten();
        let snapshots = self.newest_snapshots().unwrap_or_default().into_iter();
        let others = snapshots.filter(|(_, snapshot)| me.as_ref().is_none_or(|me| me.id != snapshot.writer));
        let heard = others
            .filter_map(|(folder, snapshot)| self.records(&[folder.to_str()?]).ok()??.stat(&snapshot.name()).ok()?);
        let heard = heard.map(|meta| meta.changed).max();
        if !(has_home_elsewhere || heard.is_some() && pile.is_queue) {
            return None;
        }
        let mail = &pile.oldest.mail;
        let arrived = self.dir(&mail.place()).ok()??.stat(&mail.name).ok()??.changed;
        // A machine that is busy with other queues must not put the need off for ever.
        Some(unix_millis(heard.map_or(arrived, |heard| heard.clamp(arrived, arrived + crate::holds::LATELY))))
    }
}

/// From here, a home with no worker looks like one that is out of reach.
fn left_lying(pile: &Pile, home: &HomeRecord) -> Need {
    let brief = format!("{}'s home hands out nothing", home.queue);
    let more = format!(
        ", though it has {}: see that {} syncs and has a worker, or if it is gone for good, run `{}`",
        counted(pile.count, "ready job"),
        home.place(),
        home.take_command()
    );
    Need::new(NeedKind::Silent, silent_key(&home.queue), pile.oldest.since, brief, &more).cured_by("st sync".into())
}
