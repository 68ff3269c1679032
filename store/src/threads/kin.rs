//! Finding one thread without indexing all the others.

use foldhash::{HashMap, HashSet};

use super::scan::scan;
use super::{Index, Member};
use crate::header::Gist;
use crate::{MessageId, Result, Store};

/// The thread of `id`, as [`Index::thread`] gives it. A gist is missing where a summary cuts it short.
pub(super) fn thread(store: &Store, id: MessageId) -> Result<Vec<(Member, Option<Gist>)>> {
    let mut all = Vec::new();
    scan(store, |holdings| all.push(holdings))?;
    let replies = all.iter().flat_map(|holdings| holdings.summaries()).filter_map(|one| Some((one.id, one.parent?)));
    let kin = linked_to(id, replies.collect());

    let (mut index, mut summaries) = (Index::default(), HashMap::default());
    for holdings in &all {
        let agent = index.number(&holdings.agent);
        for summary in holdings.summaries().filter(|summary| kin.contains(&summary.id)) {
            index.add(agent, &summary);
            summaries.insert((holdings.agent.clone(), summary.mailbox, summary.id), summary);
        }
    }
    let members = index.thread(id).into_iter().map(|member| {
        let summary = summaries.get(&(member.mail.agent.clone(), member.mail.mailbox, member.id));
        let gist = summary.filter(|summary| !summary.is_clipped).map(|summary| {
            let [from, subject] = [summary.from(), summary.subject()].map(|text| text.unwrap_or_default().to_owned());
            Gist { from, subject, parent: summary.parent }
        });
        (member, gist)
    });
    Ok(members.collect())
}

/// Every id that `links` join to `id`, in either direction.
fn linked_to(id: MessageId, links: Vec<(MessageId, MessageId)>) -> HashSet<MessageId> {
    // Each link has two ends, and the ends at one id form a chain.
    let mut last_end = HashMap::with_capacity_and_hasher(links.len() + links.len() / 4, Default::default());
    let ends = (0_u32..).zip(links.iter().flat_map(|(reply, parent)| [*reply, *parent]));
    let previous: Vec<Option<u32>> = ends.map(|(end, id)| last_end.insert(id, end)).collect();

    let (mut found, mut pending) = (HashSet::from_iter([id]), vec![id]);
    while let Some(id) = pending.pop() {
        for end in std::iter::successors(last_end.get(&id).copied(), |end| previous[*end as usize]) {
            let (reply, parent) = links[end as usize / 2];
            pending.extend([reply, parent].into_iter().filter(|id| found.insert(*id)));
        }
    }
    found
}
