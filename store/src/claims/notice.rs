//! Telling a holder that it has lost a job or a lock.

use std::path::Path;

use crate::compose::{Form, Parcel, Text};
use crate::header::{Header, LOST, SUBJECT};
use crate::holds::{Holds, Item, LOSSES, Subject};
use crate::publish::{Naming, Shipment};
use crate::text::{clip, one_line};
use crate::{Agent, FileName, Mail, Mailbox, MessageId, Place, Result};

impl Holds {
    /// Tells `holder` that it has lost `item`. `why` is a clause, such as "its sender cancelled it".
    ///
    /// Nothing is sent for a message in the holder's own inbox, or for one that is itself such a notice.
    pub fn tell_of_loss(&self, holder: &Agent, item: &Item, why: &str) -> Result<()> {
        self.tell_once(&MessageId::fresh()?.file_name(), holder, item, why)
    }

    /// Sends the notices that turns have recorded. One that cannot be sent yet is left for the next call.
    pub(crate) fn send_notices(&self) -> Result<()> {
        self.names_in(LOSSES)?.iter().map(|name| self.send_notice(name)).fold(Ok(()), Result::and)
    }

    fn send_notice(&self, name: &FileName) -> Result<()> {
        // After a crash the record may not show the end yet, and the next reader would record this loss anew.
        self.loss(name)?.map_or(Ok(()), |loss| self.settle(&loss.item))?;
        let turn = self.turn_on([Subject::file(Path::new(LOSSES), name)])?;
        if let Some(loss) = self.loss(name)?.filter(|loss| self.store.has_agent(&loss.holder)) {
            match self.tell_once(&loss.notice, &loss.holder, &loss.item, &loss.why) {
                Err(error) if error.is_shortage() => return Err(error),
                Err(error) => tracing::warn!(%error, holder = %loss.holder, "not told of a loss"),
                Ok(()) => {}
            }
        }
        turn.remove_file(Path::new(LOSSES), name)
    }

    /// The notice has no sender and no parent, so nothing answers it, and no wait takes it for an answer.
    fn tell_once(&self, name: &FileName, holder: &Agent, item: &Item, why: &str) -> Result<()> {
        if self.store.is_retired(holder)
            || !self.is_worth_telling(holder, item)
            || self.store.has_arrived(holder, name)?
        {
            return Ok(());
        }
        let advice = match item {
            Item::Job(..) => "Stop work on it, unless you are given it again.",
            Item::Lock(_) => "Take it again before you go on.",
        };
        let mut header = Header::default();
        header.set(SUBJECT, &format!("you lost {}", clip(&item.to_string(), 500))).set_tags(&[LOST.into()]);
        let text = format!("{}You no longer hold {item}: {}. {advice}\n", header.render()?, one_line(why));
        let parcel = Parcel { place: Place::mailbox(holder, Mailbox::Inbox), name: name.clone(), form: Form::Exact };
        let shipment = Shipment {
            parcels: &[parcel],
            text: Text::Bytes(text.as_bytes()),
            attachments: &[],
            naming: Naming::Recorded,
        };
        self.store.publish_one(shipment).map(drop)
    }

    fn is_worth_telling(&self, holder: &Agent, item: &Item) -> bool {
        let Item::Job(queue, name) = item else { return true };
        let job = self.store.open(&Mail { agent: queue.clone(), mailbox: Mailbox::Inbox, name: name.clone() });
        let job = job.ok().flatten();
        let header = job.as_ref().and_then(|job| job.header());
        queue != holder && !header.is_some_and(|header| header.from().is_none() && header.tags() == [LOST])
    }
}
