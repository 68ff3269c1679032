//! What an index answers to the [lookups](Lookup) of other programs.

use super::Index;
use crate::MessageId;
use crate::mounts::{Lookup, Sightings};

impl Index {
    /// `None` if it is not sure, or if that is no question for an index.
    pub fn look_up(&self, lookup: &Lookup) -> Option<Sightings> {
        let names: Vec<_> = match lookup {
            _ if self.is_provisional() => return None,
            Lookup::Family(id) => self.attachments(*id).cloned().chain([id.file_name()]).collect(),
            Lookup::Replies(id) => self.replies(*id).map(MessageId::file_name).collect(),
            Lookup::Ending(rand6) => self.ids_ending_in(rand6).into_iter().map(MessageId::file_name).collect(),
            Lookup::HasSent(agent) => return Some(Sightings::new(Vec::new(), self.has_sent_mail(agent).into())),
            Lookup::SentBy(agent) => self.sent_by(agent).map(MessageId::file_name).collect(),
            Lookup::LastSent => {
                let mail = self.last_sent().into_iter().filter_map(|(sender, id)| self.locate_sent(&sender, id));
                return Some(Sightings::new(mail.collect(), 0));
            }
            _ => return None,
        };
        Some(Sightings::new(names.iter().flat_map(|name| self.copies(name)).collect(), 0))
    }
}
