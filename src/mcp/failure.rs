//! How a tool fails: with a normal result that carries a code.

use serde_json::{Value, json};
use smalltalk_store::text::one_line;
use smalltalk_store::{Agent, Error};

use crate::output::note;

/// Reports on stderr a failure that is no tool's result.
pub fn log(error: impl std::fmt::Display) {
    note!("st mcp: {}", one_line(&format!("{error:#}")));
}

pub enum Failure {
    /// The call does not fit any tool's schema.
    Misuse(String),
    Coded {
        code: &'static str,
        message: String,
        details: Option<Value>,
    },
}

impl Failure {
    /// The failure of a tool that was looking in `owner`'s mail.
    pub fn in_mail_of(owner: &Agent) -> impl Fn(Error) -> Self {
        move |error| Self::of(&error, Some(owner))
    }

    pub fn internal(message: impl ToString) -> Self {
        Self::Coded { code: "INTERNAL_ERROR", message: message.to_string(), details: None }
    }

    fn of(error: &Error, owner: Option<&Agent>) -> Self {
        let value = |value| Some(json!({"value": value}));
        let file = |identity, filename| Some(json!({"identity": identity, "filename": filename}));
        let (code, details) = match error {
            Error::InvalidAgent(name) | Error::NoSender(_, name) => ("INVALID_IDENTITY", value(name)),
            Error::NoSuchAgent(agent) | Error::UnknownAgent(agent, _) => {
                ("IDENTITY_NOT_HOSTED", Some(json!({"identity": agent})))
            }
            Error::InvalidFileName(name) => ("INVALID_FILENAME", value(name)),
            Error::NotFound(name) => ("MESSAGE_NOT_FOUND", file(owner, name)),
            Error::Conflict(name) => ("ARCHIVE_CONFLICT", file(owner, name)),
            Error::Held(_, hold) => ("HELD", Some(json!(hold))),
            Error::Owned(agent) => ("OWNER_ONLY", Some(json!({"identity": agent}))),
            Error::Retired(agent) => ("RETIRED", Some(json!({"identity": agent}))),
            Error::HeldBack(_) => ("HELD_BACK", None),
            Error::Blocked(_) => ("BLOCKED", None),
            Error::NotHeld(_) => ("NOT_HELD", None),
            Error::Refused(_) => ("REFUSED", None),
            Error::EmptyBody => ("EMPTY_BODY", None),
            Error::InvalidUrl(url) => ("INVALID_RESOURCE_URL", value(url)),
            Error::NoSuchResource(agent, name) => ("RESOURCE_NOT_FOUND", file(Some(agent), name)),
            _ => return Self::internal(error),
        };
        Self::Coded { code, message: error.to_string(), details }
    }

    pub fn into_result(self) -> Value {
        let result = |text: String| json!({"isError": true, "content": [{"type": "text", "text": text}]});
        match self {
            Self::Misuse(why) => result(format!("MCP error -32602: {why}")),
            Self::Coded { code, message, details } => {
                let mut error = json!({"code": code, "message": message});
                if let Some(details) = details {
                    error["details"] = details;
                }
                let mut result = result(format!("{code}: {message}"));
                result["_meta"] = json!({"st/error": error});
                result
            }
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::of(&error, None)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}
