//! What keeps open jobs from waiting for what their senders meant. Only mail from below can have these faults.

use super::Audit;
use crate::plan::JobState;
use crate::text::{clip, shell_path};
use crate::threads::Index;
use crate::violations::{Hint, Rule, Violation};
use crate::{MessageId, Store};

/// So many jobs of a ring are named.
const MOST_NAMED: usize = 8;

/// Audits every open job's `after`.
pub(super) fn inspect(store: &Store, audit: &mut Audit) {
    let index = match Index::build(store) {
        Ok(index) => index,
        Err(error) => return audit.errors.push(error),
    };
    let mut report = |rule, id: MessageId, cause: String| {
        let Some(job) = index.job(id) else { return };
        let path = job.mail.place().path().join(&job.mail.name);
        let seat = job.sender.map(|sender| format!("ST_AGENT={sender} ")).unwrap_or_default();
        let hint = Hint::new(
            format!("{cause}. To mend that, cancel the job and send it anew"),
            format!("ST_ROOT={} {seat}st job fail {id} -m 'its after was wrong'", shell_path(store.root())),
        );
        audit.findings.push(Violation::found(rule, "check", &path, &hint));
    };
    for (id, word) in index.unknown_words() {
        let cause =
            format!("Its after has {:?}, which names no job of its sender's and holds nothing back", clip(&word, 100));
        report(Rule::JobHeader, id, cause);
    }
    for (id, missing) in missing(&index) {
        report(
            Rule::JobStuck,
            id,
            format!("It waits for {missing}, which is not in the tree. Unless a sync brings that, it never starts"),
        );
    }
    for ring in index.cycles() {
        let Some(&first) = ring.first() else { continue };
        let name = |id: &MessageId| index.job(*id).and_then(|job| job.name).unwrap_or_else(|| id.to_string());
        let more = (ring.len() > MOST_NAMED).then(|| "…".into());
        let names: Vec<_> = ring.iter().take(MOST_NAMED).map(name).chain(more).chain([name(&first)]).collect();
        report(Rule::JobStuck, first, format!("It is in a cycle, and never starts: {}", names.join(" after ")));
    }
}

/// Each job that waits for messages that are not in the tree, with the oldest of those.
fn missing(index: &Index) -> Vec<(MessageId, MessageId)> {
    let held_back = [JobState::Waiting, JobState::Blocked]
        .into_iter()
        .flat_map(|state| index.inboxes_with(state).flat_map(move |inbox| index.jobs_in(state, inbox)));
    let first_missing = |id| Some((id, index.job(id)?.after.iter().find(|awaited| awaited.state.is_none())?.id));
    held_back.filter_map(first_missing).collect()
}
