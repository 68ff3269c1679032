//! A desk's `INBOX`, `SENT` and `BOARD`. Each is made afresh when it is opened, since it shows ages.

use std::path::PathBuf;
use std::sync::Arc;

use smalltalk_store::rows::{MAX_ROWS, Page};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, Mailbox, Place, unix_millis};

use super::{Content, Need, Sources, View};
use crate::identity::Caller;
use crate::model::{Rows, Sent, Unread, Unsent, ViewNode};
use crate::slow::Attempt;
use crate::tree::Slow;

/// The foot of an `INBOX`, which names what its agent wrote and has not gone.
fn unsent(sources: &Sources, agent: &Agent) -> String {
    let mut lines = sources.drafts.describe_waiting(agent);
    let first: String = lines.by_ref().take(MAX_ROWS).collect();
    let all = shell_path(ViewNode::from(Unsent::By(Some(agent.clone()))).path());
    if lines.next().is_some() { format!("{first}more are not sent yet: ls {all}\n") } else { first }
}

impl View for Rows {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        let (this, now, store) = (self.clone(), unix_millis(sources.clock.wall()), sources.tree.store.clone());
        let (inboxes, indexer) = (sources.tree.inboxes.clone(), sources.tree.indexer.clone());
        let foot = if let Self::Inbox(agent) = self { unsent(sources, agent) } else { String::new() };
        let board = sources.tree.board();
        let text = sources.findings.text.get(self.clone().into(), move || {
            let folder = |view: ViewNode| shell_path(view.path());
            let text = match this {
                Self::Inbox(agent) => {
                    let page = inboxes.in_order(&agent, |both, waiting| Page::of_inbox(both, waiting, MAX_ROWS))??;
                    let page = page.with_jobs_of(&store, &agent, MAX_ROWS)?;
                    page.render(now, &format!("archive these, or list all: ls {}", folder(Unread::Of(agent).into())))
                }
                Self::Sent(agent) => {
                    let page = Page::of_sent(&mut indexer.index(), &agent);
                    let all = format!("list all: ls -r {}", folder(Sent::By(agent).into()));
                    page.with_headlines(&store)?.render(now, &all)
                }
                Self::Board(agent) => board()?.render(agent, now)?,
            };
            Ok(Arc::from((text + &foot).as_bytes()))
        });
        text.map(|text| Some(Content::Text(text)))
    }

    fn is_made_at_open(&self) -> bool {
        true
    }

    fn need(&self) -> Need {
        if matches!(self, Self::Inbox(_)) { Need::Events } else { Need::Index }
    }

    fn place(&self) -> Place {
        if let Self::Inbox(agent) = self { Place::mailbox(agent, Mailbox::Inbox) } else { Place::Root }
    }

    fn quotes(&self, sources: &Sources) -> Slow<Vec<PathBuf>> {
        let (this, inbox) = (self.clone(), self.place().path());
        let (inboxes, indexer) = (sources.tree.inboxes.clone(), sources.tree.indexer.clone());
        let board = sources.tree.board();
        Box::new(move || match this {
            Self::Board(agent) => {
                let jobs = board()?.jobs(Some(&agent)).rows.into_iter();
                Ok(jobs.flat_map(|job| job.answer.into_iter().chain([job.mail])).map(|mail| mail.path()).collect())
            }
            Self::Inbox(agent) => inboxes.in_order(&agent, |_, waiting| {
                waiting.names().take(MAX_ROWS).map(|name| inbox.join(name)).chain([inbox.clone()]).collect()
            }),
            Self::Sent(agent) => {
                Ok(Page::of_sent(&mut indexer.index(), &agent).rows.iter().map(|row| row.mail.path()).collect())
            }
        })
    }
}
