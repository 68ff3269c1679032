//! Pushing new mail to the client, as Claude Code's channel notifications.

use std::fmt::Display;
use std::io;
use std::sync::{Arc, Once};

use rmcp::model::{CustomNotification, ServerJsonRpcMessage, ServerNotification};
use serde_json::{Value, json};
use smalltalk_store::gate::Arrivals;
use smalltalk_store::text::{counted, one_line};
use smalltalk_store::watch::Scope;
use smalltalk_store::{Header, Mail, Mailbox, Message};

use super::failure::log;
use super::stdio::Output;
use super::tools::Tools;
use crate::agent::tidy::Drift;
use crate::harness::notices::quoting::{attribute, wrapped_body};
use crate::output::note;

/// Clients drop the connection at a line of 10 MiB, and would do so again after every restart.
const MAX_BODY: u64 = 1 << 20;

#[derive(Clone)]
pub struct Channel {
    tools: Tools,
    output: Arc<Output>,
    opened: Arc<Once>,
    is_debugging: bool,
}

impl Channel {
    pub fn new(tools: Tools, output: Arc<Output>) -> Self {
        let is_debugging = std::env::var_os("ST_CHANNEL_DEBUG").is_some_and(|value| value == "1");
        Self { tools, output, opened: Arc::new(Once::new()), is_debugging }
    }

    pub fn instructions(&self) -> String {
        include_str!("instructions.md").replace("{agent}", self.tools.agent.as_str())
    }

    /// Starts pushing. A client may drop what comes before it says that it is initialized.
    pub fn open(&self) {
        let channel = self.clone();
        self.opened.call_once(|| {
            crate::process::background::spawn("channel", move || channel.push_for_ever().unwrap_or_else(log))
                .unwrap_or_else(log)
        });
    }

    fn push_for_ever(&self) -> anyhow::Result<()> {
        let agent = &self.tools.agent;
        let (mut arrivals, mut found) = Arrivals::new(self.tools.store(), Scope::MailOf(agent.clone()))?;
        self.trace(format_args!("watching {agent}/inbox; backlog of {}", found.len()));
        loop {
            for mail in found {
                match self.read(&mail) {
                    Ok(Some(params)) => self.notify(params).map(|()| self.trace(format_args!("pushed {mail}")))?,
                    Ok(None) => self.trace(format_args!("skipped {mail}, which has gone")),
                    Err(error) => log(error),
                }
            }
            found = arrivals.wait(None);
        }
    }

    fn read(&self, mail: &Mail) -> smalltalk_store::Result<Option<Value>> {
        let message = self.tools.store().mailboxes(&mail.agent)?.open(Mailbox::Inbox, &mail.name)?;
        message.as_ref().map(announcement).transpose()
    }

    /// Says whether the client was told.
    pub fn report_drift(&self, drift: &Drift) -> bool {
        self.opened.is_completed() && self.notify(drift_report(drift, self.tools.agent.as_str())).is_ok()
    }

    fn notify(&self, params: Value) -> io::Result<()> {
        let notification = CustomNotification::new("notifications/claude/channel", Some(params));
        self.output.send(&ServerJsonRpcMessage::notification(ServerNotification::CustomNotification(notification)))
    }

    fn trace(&self, text: impl Display) {
        if self.is_debugging {
            note!("[st-channel] {}", one_line(&text.to_string()));
        }
    }
}

fn announcement(message: &Message) -> smalltalk_store::Result<Value> {
    let (Mail { agent, name, .. }, document) = (&message.mail, &message.document);
    let mut content = match message.subject() {
        _ if message.is_outside() => format!("[outside .md — non-canonical filename: {name}]\n\n"),
        Some(subject) => format!("Subject: {subject}\n\n"),
        None => String::new(),
    };
    content += &document.body_start(MAX_BODY)?;
    if document.meta().size > document.head().body_offset + MAX_BODY {
        content +=
            &format!("\n\n[cut at {} MiB; the whole message is in {}]", MAX_BODY >> 20, document.path().display());
    }
    let parent = message.header().and_then(Header::in_reply_to).map(|id| id.file_name());
    let meta = json!({
        "from": attribute(message.from().unwrap_or("unknown")),
        "messageFilename": attribute(&name.to_string_lossy()),
        "threadFilename": attribute(&parent.as_ref().unwrap_or(name).to_string_lossy()),
        "identity": agent,
    });
    Ok(json!({"content": wrapped_body(&content), "meta": meta}))
}

fn drift_report(Drift { count, oldest }: &Drift, agent: &str) -> Value {
    let messages = counted(*count, "unaddressed message");
    json!({
        "content": format!("Tidy check (drift detected):\n- inbox: {messages} (oldest {oldest} old)"),
        "meta": {"from": "st-system", "kind": "tidy-check", "identity": agent},
    })
}
