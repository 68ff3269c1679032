//! The checks on what a draft says, which are made as it is written.

use std::io;

use smalltalk_store::compose::{has_url, is_signed_by};
use smalltalk_store::header::Head;
use smalltalk_store::{Agent, Header, Role};

use super::Drafts;
use super::draft::Draft;
use crate::model::{Address, Target};
use crate::rules::Breach;

/// `None` if more bytes may change it.
type Verdict = Option<Result<(), Breach>>;

impl Drafts {
    /// Whether what `draft` says would do from `author` at that address. `is_whole` says that no more will be written.
    pub(super) fn vet(
        &self,
        draft: &Draft,
        author: Option<&Agent>,
        address: &Address,
        target: &Target,
        is_whole: bool,
    ) -> io::Result<Verdict> {
        let is_resource = target.role() == Some(Role::Resource);
        let is_checked = is_resource || target.is_message();
        if draft.bytes.size == 0 || !is_checked {
            return Ok((!is_checked).then_some(Ok(())));
        }
        let start = draft.start()?;
        let is_whole = is_whole || (start.len() as u64) < draft.bytes.size;
        if is_resource {
            return Ok(has_url(&start, is_whole).map(|has_url| has_url.then_some(()).ok_or(Breach::ResourceUrl)));
        }
        let head = Head::parse(&start, is_whole);
        if head.is_unfinished {
            return Ok(None);
        }
        let checks_sender = self.reporter.options.strict || address.desk.is_some();
        let header = head.header.as_ref();
        if checks_sender && header.is_some_and(|header| !is_signed_by(header, draft.author.agent())) {
            return Ok(Some(Err(Breach::FalseSender)));
        }
        if let Some(Err(breach)) = header.map(|header| self.vet_addressees(header, address, target)) {
            return Ok(Some(Err(breach)));
        }
        Ok(draft.vet_job(&start, &head, author, target, is_whole).map(|job| job.map(drop).map_err(Breach::Job)))
    }

    fn vet_addressees(&self, header: &Header, address: &Address, target: &Target) -> Result<(), Breach> {
        let Some(author) = &address.desk else { return Ok(()) };
        let recipients = match target {
            Target::Letter(letter) => letter.to.clone(),
            // Whoever picks the id, and lists this inbox in `cc`, is writing a group's copies one by one.
            _ if address.place.agent().is_some_and(|owner| header.cc().contains(owner)) => return Ok(()),
            _ => address.owners(),
        };
        let left_out = self.store.left_out(header, author, &recipients);
        if left_out.is_empty() { Ok(()) } else { Err(Breach::LeftOut([recipients, left_out].concat())) }
    }
}
