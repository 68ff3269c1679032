//! Telling a draft's author what is odd about it.

use std::time::Duration;

use smalltalk_store::header::Head;
use smalltalk_store::retirement::left_out_remark;
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::{Hint, Kind, Rule};
use smalltalk_store::{Agent, Header};

use super::Drafts;
use super::draft::Draft;
use super::state::{Delay, Effect, Stage};
use crate::delivery::Delivery;
use crate::model::DraftId;
use crate::report;

const NOTICE_OPEN_AFTER: Duration = Duration::from_secs(60);

impl Drafts {
    /// Tells a desk why a file that it closed has not gone, until that is no longer so.
    pub(super) fn explain_hold(&self, draft: &Draft, effect: Effect) {
        let (address, paths) = (&draft.address, self.reporter.paths(&draft.author.principal));
        if address.desk.is_none() || !address.is_in_inbox() || address.name.is_litter() {
            return;
        }
        let path = paths.word(draft.node().path());
        let hint = match (effect, draft.state.stage()) {
            (Effect::Keep, Stage::Closed(Delay::Scratch)) => Hint::new(
                "A name like that is kept as a draft. To send it, rename it: to *.md as a text, or to *.txt, say, as a file",
                format!("mv {path} {}", paths.word(address.folder().join("file.txt"))),
            ),
            (Effect::Keep, Stage::Closed(Delay::Doubtful)) => Hint::new(
                "It goes in a few seconds, unless you write, rename or delete it first. To see what waits",
                paths.read("INBOX"),
            ),
            (Effect::Keep, Stage::Closed(Delay::Empty)) => {
                Hint::new("It is empty. It goes once something is written", format!("echo 'your text' > {path}"))
            }
            (Effect::Keep, Stage::Closed(Delay::InsideHeader)) => Hint::new(
                "Its header is not closed. It goes as it is in ten seconds, or once you finish it",
                format!("printf '%s\\n' --- 'your text' >> {path}"),
            ),
            (Effect::Keep, _) => return,
            _ => return self.reporter.remark(&draft.author, None),
        };
        self.reporter.remark(&draft.author, Some((&format!("{path} is not sent yet"), &hint)));
    }

    /// A line for each closed draft of `agent`'s, which says what it waits for. An editor's swap file has none.
    pub fn describe_waiting(&self, agent: &Agent) -> impl Iterator<Item = String> {
        self.table.iter().filter(move |draft| draft.author.agent() == Some(agent)).filter_map(|draft| {
            let name = &draft.address.name;
            let fate = match draft.state.stage() {
                Stage::Open { .. } => return None,
                _ if name.is_litter() && name.is_hidden() => return None,
                Stage::Closed(Delay::Scratch) => "only if you rename it",
                Stage::Closed(Delay::Empty) => "once something is written in it",
                Stage::Closed(Delay::InsideHeader) => "once its header is closed, or in ten seconds",
                Stage::Closed(Delay::Doubtful) if !self.is_in_an_editor(&draft.address) => "in a few seconds",
                Stage::Closed(_) => "when its editor quits",
            };
            let seat = if draft.address.desk.is_some() { "" } else { ", written at the top of the mount," };
            Some(format!("not sent yet: {}{seat} goes {fate}\n", shell_path(draft.node().path())))
        })
    }

    pub(super) fn notice_sender(&self, delivery: &Delivery, head: &Head) {
        let (paths, path) = (self.reporter.paths(&delivery.author.principal), || delivery.path());
        let (rule, advice, command) = match (head.header.as_ref().and_then(Header::from), delivery.author.agent()) {
            (None, None) => {
                let advice = "It was sent with no from, because you are unknown: neither a shell's `export` nor \
                              another user's ST_AGENT can be seen. Say who you are";
                (Rule::NoSender, advice.into(), paths.introduce("alice"))
            }
            (None, Some(_)) if delivery.name == delivery.address.name && delivery.address.desk.is_none() => {
                let advice = "A file named by its id is delivered untouched, so it needs a from of its own. See it";
                (Rule::NoSender, advice.into(), paths.read(path()))
            }
            (Some(from), Some(author)) if from != author.as_str() => (
                Rule::SenderMismatch,
                format!("Its from was kept, though {author} wrote it. See it"),
                paths.read(path()),
            ),
            _ => return,
        };
        let (by, hint) = (&delivery.author, Hint::new(advice, command));
        self.reporter.report(report::Event { kind: Kind::Notice, rule, op: "deliver", path: &path(), by, hint });
    }

    /// Says whom a reply to all has left out.
    pub(super) fn notice_retired(&self, delivery: &Delivery, retired: &[Agent]) {
        let Some(remark) = left_out_remark(retired) else { return };
        let paths = self.reporter.paths(&delivery.author.principal);
        let hint = Hint::new("The reply went to the others. See who there is", paths.list_agents());
        self.reporter.explain(&delivery.author, &remark, &hint);
    }

    pub(super) fn report(&self, draft: &Draft, kind: Kind, rule: Rule, op: &str, hint: Hint) {
        self.reporter.report(report::Event { kind, rule, op, path: &draft.node().path(), by: &draft.author, hint });
    }

    pub(super) fn notice_if_long_open(&mut self, id: DraftId) {
        let now = self.now();
        let Ok(draft) = self.table.get_mut(id) else { return };
        let is_due =
            draft.state.is_open() && now >= draft.state.since() + NOTICE_OPEN_AFTER && !draft.address.name.is_litter();
        if is_due
            && !std::mem::replace(&mut draft.was_noticed_open, true)
            && let Ok(draft) = self.table.get(id)
        {
            let command = draft.author.pid.map_or_else(|| "ps -e".into(), |pid| format!("ps -p {pid}"));
            let advice = "It has been open for a minute, and is delivered only when it is closed. See who wrote it";
            self.report(draft, Kind::Notice, Rule::OpenDraft, "write", Hint::new(advice, command));
        }
    }
}
