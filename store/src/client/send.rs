//! Sending mail.

use super::Client;
use crate::mail::{Body, Mailing};
use crate::{Agent, Outgoing, Result};

impl Client {
    /// Checks all that can be checked before the first copy of `message` goes out with `body`.
    pub fn mailing<'a>(
        &'a self,
        message: &'a Outgoing,
        body: Body<'a>,
        to: &'a [Agent],
        as_group: bool,
    ) -> Result<Mailing<'a>> {
        self.check_author(&message.from)?;
        self.check_recipients(to)?;
        self.store.mailing_of(message, body, to, as_group)
    }
}
