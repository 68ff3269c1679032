//! Finding one thread without indexing all the others.

use foldhash::{HashMap, HashSet};

use super::scan::scan;
use super::summary::Link;
use super::{Index, Member};
use crate::header::ThreadFields;
use crate::{MessageId, Result, Store};

/// The thread of `id`, as [`Index::thread`] gives it. The fields are missing where a summary cuts them short.
pub(crate) fn scan_thread(store: &Store, id: MessageId) -> Result<Vec<(Member, Option<ThreadFields<'static>>)>> {
    let (mut all, mut links) = (Vec::new(), Links::default());
    scan(store, |mail| {
        links.reserve(mail.messages);
        mail.summaries().for_each(|summary| links.add(summary.id, summary.link.map(Link::target)));
        all.push(mail);
    })?;
    let joined = links.joined_to(id);

    let (mut index, mut summaries) = (Index::default(), HashMap::default());
    for mail in &all {
        let agent = index.number(&mail.agent);
        for summary in mail.summaries().filter(|summary| joined.contains(&summary.id)) {
            index.add(agent, &summary);
            summaries.insert((mail.agent.clone(), summary.mailbox, summary.id), summary);
        }
    }
    let members = index.thread(id).into_iter().map(|member| {
        let summary = summaries.get(&(member.mail.agent.clone(), member.mail.mailbox, member.id));
        let fields = summary.filter(|summary| !summary.is_clipped).map(|summary| {
            let [from, subject] =
                [summary.from(), summary.subject()].map(|text| text.unwrap_or_default().to_owned().into());
            let parent = summary.link.filter(|link| !link.is_group_copy()).map(Link::target);
            ThreadFields { from, subject, parent }
        });
        (member, fields)
    });
    Ok(members.collect())
}

/// Which ids are joined by replies, as sets that are merged. Every copy's parent counts here.
#[derive(Default)]
struct Links {
    numbers: HashMap<MessageId, u32>,
    /// For each number, another of its set, or itself for the one that stands for the set.
    toward_leader: Vec<u32>,
}

impl Links {
    fn reserve(&mut self, count: usize) {
        self.numbers.reserve(count);
    }

    fn add(&mut self, id: MessageId, parent: Option<MessageId>) {
        if let Some(parent) = parent {
            let (one, other) = (self.set_of(id), self.set_of(parent));
            self.toward_leader[one.max(other) as usize] = one.min(other);
        }
    }

    fn set_of(&mut self, id: MessageId) -> u32 {
        let number = *self.numbers.entry(id).or_insert_with(|| {
            self.toward_leader.push(self.toward_leader.len() as u32);
            self.toward_leader.len() as u32 - 1
        });
        leader(&mut self.toward_leader, number)
    }

    fn joined_to(mut self, id: MessageId) -> HashSet<MessageId> {
        let set = self.set_of(id);
        let joined = self.numbers.into_iter().filter(|(_, number)| leader(&mut self.toward_leader, *number) == set);
        joined.map(|(id, _)| id).collect()
    }
}

/// Halves the way as it goes, so that a deep chain is not walked again and again.
fn leader(toward: &mut [u32], mut number: u32) -> u32 {
    while toward[number as usize] != number {
        toward[number as usize] = toward[toward[number as usize] as usize];
        number = toward[number as usize];
    }
    number
}
