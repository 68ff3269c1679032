//! The files that a complete draft becomes.

use smalltalk_store::compose::{Form, Heading};
use smalltalk_store::{FileName, Mailbox, Place, Role};

use super::{Record, Route};
use crate::model::Target;

/// One file of the plain tree, to be made from a draft.
pub(crate) struct Parcel {
    pub place: Place,
    pub name: FileName,
    pub(super) form: Form,
}

/// In the order in which they must appear. `None` unless the record is of a complete draft.
pub(super) fn parcels(record: &Record, target: &Target) -> Option<Vec<Parcel>> {
    let ((name, _), address) = (record.sealed.as_ref()?, &record.address);
    let form = match (target, &address.desk) {
        (Target::Letter(letter), _) => {
            let copies = vec![(address.place.agent()?.clone(), name.message_id()?)];
            let route = record.route.clone().unwrap_or(Route { reply_to: letter.reply_to, copies });
            return copies_of(&route, Heading::new(record.author.clone(), route.reply_to), letter.attached.as_ref());
        }
        (_, Some(author)) if target.is_message() => Form::Signed(author.clone()),
        (Target::Entry(Role::Resource), _) => Form::Resource { is_fresh: true },
        (Target::Named(Role::Resource, _), _) => Form::Resource { is_fresh: false },
        (Target::Entry(_), _) => Form::Entry,
        (Target::Named(..) | Target::Scratch | Target::Doubtful(_), _) => Form::Exact,
    };
    Some(vec![Parcel { place: address.place.clone(), name: name.clone(), form }])
}

fn copies_of(route: &Route, mut heading: Heading, attached: Option<&FileName>) -> Option<Vec<Parcel>> {
    heading.group = route.copies.iter().map(|(agent, _)| agent.clone()).collect();
    let mut parcels = Vec::new();
    for (agent, id) in &route.copies {
        let mut add = |name, form| parcels.push(Parcel { place: Place::mailbox(agent, Mailbox::Inbox), name, form });
        if let Some(attached) = attached {
            let attachment = id.attachment_name(attached.as_bytes()).ok()?;
            add(attachment.clone(), Form::Exact);
            add(id.file_name(), Form::Cover(heading.clone(), attachment));
        } else {
            add(id.file_name(), Form::Message(heading.clone()));
        }
        heading.copy_of.get_or_insert(*id);
    }
    Some(parcels)
}
