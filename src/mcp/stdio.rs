//! JSON-RPC on stdin and stdout, a message a line. No line can end the server or fill its memory.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use regex_lite::Regex;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::{RoleServer, transport};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smalltalk_store::header::decode_text;
use tokio::sync::mpsc;

use crate::output::Out;

/// The largest message, and room for its escapes.
const MAX_LINE: usize = 80 << 20;
/// How much of each end of a longer line is kept, to find the request's id in.
const EDGE: usize = 512;
/// The answers to a batch are held until its end.
const MAX_BATCH: usize = 1000;

/// Stdout, which takes one whole line at a time from any thread.
pub struct Output(Mutex<Out>);

impl Default for Output {
    fn default() -> Self {
        Self(Mutex::new(Out::new()))
    }
}

impl Output {
    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut out = self.0.lock();
        let sent = out.json(message).and_then(|()| out.flush());
        // An answer must not wait behind a long backlog.
        MutexGuard::unlock_fair(out);
        sent
    }

    /// Waits for the line that is being written, and holds back all others.
    pub fn seize(&self, patience: Duration) -> Option<MutexGuard<'_, Out>> {
        self.0.try_lock_for(patience)
    }
}

/// A message, or else the request to refuse, if a client waits for an answer.
type Parsed = Result<ClientJsonRpcMessage, Option<(RequestId, String)>>;

enum Input {
    One(Box<Parsed>),
    BatchStart,
    BatchEnd,
}

pub struct Stdio {
    input: mpsc::Receiver<Input>,
    output: Arc<Output>,
    /// The answers so far, during a batch.
    batch: Option<Vec<ServerJsonRpcMessage>>,
    owes_answer: bool,
    is_broken: bool,
}

impl Stdio {
    pub fn start(output: Arc<Output>) -> Result<Self> {
        let (sender, input) = mpsc::channel(1);
        super::spawn("stdin", move || {
            let (mut stdin, pass) =
                (BufReader::with_capacity(64 << 10, Stdin), |input| _ = sender.blocking_send(input));
            while let Ok(Some(line)) = read_line(&mut stdin, MAX_LINE) {
                let Some(batch) = batch_in(&line) else {
                    pass(Input::One(parse(line).into()));
                    continue;
                };
                pass(Input::BatchStart);
                batch.into_iter().for_each(|parsed| pass(Input::One(parsed.into())));
                pass(Input::BatchEnd);
            }
        })?;
        Ok(Self { input, output, batch: None, owes_answer: false, is_broken: false })
    }

    fn answer(&mut self, message: ServerJsonRpcMessage) -> io::Result<()> {
        let sent = match &mut self.batch {
            Some(answers) => {
                answers.push(message);
                Ok(())
            }
            None => self.output.send(&message),
        };
        (self.owes_answer, self.is_broken) = (false, sent.is_err());
        sent
    }
}

impl transport::Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.answer(message))
    }

    /// Gives out one request at a time, so that tools act in the order asked and no push can overtake
    /// the answer to `initialize`. `send` needs `self`, so this is called anew after each answer.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.owes_answer {
            return std::future::pending().await;
        }
        while !self.is_broken {
            match self.input.recv().await? {
                Input::One(parsed) => match *parsed {
                    Ok(message) => {
                        self.owes_answer = matches!(message, JsonRpcMessage::Request(_));
                        return Some(message);
                    }
                    Err(Some((id, why))) => {
                        _ = self.answer(JsonRpcMessage::error(ErrorData::invalid_request(why, None), Some(id)))
                    }
                    Err(None) => {}
                },
                Input::BatchStart => self.batch = Some(Vec::new()),
                Input::BatchEnd => {
                    let answers = self.batch.take().filter(|answers| !answers.is_empty());
                    self.is_broken = answers.is_some_and(|answers| self.output.send(&answers).is_err());
                }
            }
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Stdin, which a host may have left non-blocking.
struct Stdin;

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = rustix::stdio::stdin();
        loop {
            match rustix::io::read(stdin, &mut *buffer) {
                Err(Errno::AGAIN | Errno::INTR) => _ = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None),
                read => return Ok(read?),
            }
        }
    }
}

enum Line {
    Whole(Vec<u8>),
    TooLong { head: Vec<u8>, tail: Vec<u8> },
}

/// `None` at the end of the input.
fn read_line(input: &mut impl BufRead, limit: usize) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    let mut read_more = |line: &mut Vec<u8>, most: usize| {
        let count = input.by_ref().take(most as u64).read_until(b'\n', line)?;
        io::Result::Ok(count == most && !line.ends_with(b"\n"))
    };
    if !read_more(&mut line, limit)? {
        return Ok((!line.is_empty()).then_some(Line::Whole(line)));
    }
    let head = line.iter().copied().take(EDGE).collect();
    loop {
        line = line[line.len().saturating_sub(EDGE)..].to_vec();
        if !read_more(&mut line, 64 << 10)? {
            return Ok(Some(Line::TooLong { head, tail: line }));
        }
    }
}

/// The messages of a line that is a JSON array.
fn batch_in(line: &Line) -> Option<Vec<Parsed>> {
    let Line::Whole(bytes) = line else { return None };
    let items: Vec<&RawValue> = serde_json::from_slice(bytes).ok()?;
    let is_too_long = items.len() > MAX_BATCH;
    let parsed = items.into_iter().map(|item| match parse(Line::Whole(item.get().into())) {
        Ok(JsonRpcMessage::Request(request)) if is_too_long => {
            Err(Some((request.id, format!("the batch is over the limit of {MAX_BATCH} messages; split it"))))
        }
        parsed => parsed,
    });
    Some(parsed.filter(|parsed| !matches!(parsed, Err(None))).collect())
}

fn parse(line: Line) -> Parsed {
    #[derive(Deserialize)]
    struct Outline {
        id: RequestId,
        result: Option<IgnoredAny>,
        error: Option<IgnoredAny>,
    }

    match line {
        Line::Whole(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
            let outline: Outline = serde_json::from_slice(&bytes).ok()?;
            let is_request = bytes.trim_ascii_start().starts_with(b"{") && outline.result.or(outline.error).is_none();
            is_request.then(|| (outline.id, format!("not a valid JSON-RPC request: {error}")))
        }),
        Line::TooLong { head, tail } => Err(id_at_an_end(&head, &tail).map(|id| {
            (id, format!("the request is over the limit of {} MiB; send the bulk as an attachment", MAX_LINE >> 20))
        })),
    }
}

/// Clients write a request's id either before its parameters or after them.
fn id_at_an_end(head: &[u8], tail: &[u8]) -> Option<RequestId> {
    const ID: &str = r#""id"\s*:\s*(-?\d+|"[^"\\]*")\s*"#;
    const OTHER: &str = r#""(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*"#;
    let patterns =
        [(head, format!(r"^\s*\{{\s*(?:{OTHER},\s*)*{ID},")), (tail, format!(r",\s*{ID}(?:,\s*{OTHER})*\}}\s*$"))];
    patterns.into_iter().find_map(|(bytes, pattern)| {
        let text = decode_text(bytes);
        serde_json::from_str(Regex::new(&pattern).ok()?.captures(&text)?.get(1)?.as_str()).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_past_the_limit_is_refused_by_its_id_and_the_next_is_read() {
        let params = format!(r#""params":{{"id":1,"x":"{}","id":2}}"#, "x".repeat(200_000));
        for (line, id) in [
            (format!(r#"{{"jsonrpc":"2.0", "id": 7, "method":"ping",{params}}}"#), Some("7")),
            (format!(r#"{{"method":"ping",{params},"jsonrpc":"2.0","id":"a"}}"#), Some("a")),
            (format!(r#"{{"method":"ping",{params},"id":8,"jsonrpc":"2.0"}}"#), Some("8")),
            (format!(r#"{{"jsonrpc":"2.0","method":"ping",{params}}}"#), None),
        ] {
            let mut input = io::Cursor::new(line + "\nnext");
            let refusal = parse(read_line(&mut input, 1000).unwrap().unwrap()).unwrap_err();
            assert_eq!(refusal.map(|(id, _)| id.to_string()).as_deref(), id);
            assert!(matches!(read_line(&mut input, 1000), Ok(Some(Line::Whole(line))) if line == b"next"));
            assert!(read_line(&mut input, 1000).unwrap().is_none());
        }
    }
}
