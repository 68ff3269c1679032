//! The checks on what a draft says, which are made as it is written.

use std::io;

use smalltalk_store::Role;
use smalltalk_store::compose::{has_url, is_from};
use smalltalk_store::header::Head;

use super::Drafts;
use super::draft::Draft;
use crate::model::{Address, Target};
use crate::rules::Breach;

/// `None` if more bytes may change it.
type Verdict = Option<Result<(), Breach>>;

impl Drafts {
    /// Whether what `draft` says would do at that address. `is_whole` says that no more will be written.
    pub(super) fn vet(&self, draft: &Draft, address: &Address, target: &Target, is_whole: bool) -> io::Result<Verdict> {
        let is_resource = target.role() == Some(Role::Resource);
        let is_checked = is_resource || target.is_message() && (self.reporter.options.strict || address.desk.is_some());
        if draft.bytes.size == 0 || !is_checked {
            return Ok((!is_checked).then_some(Ok(())));
        }
        let start = draft.start()?;
        let is_whole = is_whole || (start.len() as u64) < draft.bytes.size;
        let (passes, breach) = match is_resource {
            true => (has_url(&start, is_whole), Breach::ResourceUrl),
            false => (is_from(draft.author.agent(), &start, is_whole), Breach::FalseSender),
        };
        Ok(passes.map(|passes| match passes {
            true if is_resource => Ok(()),
            true => self.vet_addressees(&start, is_whole, address, target),
            false => Err(breach),
        }))
    }

    fn vet_addressees(&self, start: &[u8], is_whole: bool, address: &Address, target: &Target) -> Result<(), Breach> {
        let Some(author) = &address.desk else { return Ok(()) };
        let Some(header) = Head::parse(start, is_whole).header else { return Ok(()) };
        let recipients = match target {
            Target::Letter(letter) => letter.to.clone(),
            // Whoever picks the id, and lists this inbox in `cc`, is writing a group's copies one by one.
            _ if address.place.agent().is_some_and(|owner| header.cc().contains(owner)) => return Ok(()),
            _ => address.owners(),
        };
        let left_out = self.store.left_out(&header, author, &recipients);
        if left_out.is_empty() { Ok(()) } else { Err(Breach::LeftOut([recipients, left_out].concat())) }
    }
}
