//! The tools' names, descriptions and schemas. Arguments are checked against the same table.

use serde_json::{Map, Value, json};
use smalltalk_store::{Priority, Status};

use super::failure::Failure;
use super::tools::{Answer, Arguments, Tools};
use Shape::*;

pub struct Tool {
    name: &'static str,
    title: &'static str,
    description: &'static str,
    input: &'static [Field],
    output: &'static [Field],
    pub run: fn(&Tools, &Arguments) -> Result<Answer, Failure>,
}

struct Field {
    name: &'static str,
    shape: Shape,
    is_required: bool,
    help: &'static str,
}

enum Shape {
    Text,
    Flag,
    Count,
    OneOf(fn() -> Vec<&'static str>),
    OrNull(&'static Shape),
    List(&'static Shape),
    Object(&'static [Field]),
}

const fn required(name: &'static str, shape: Shape, help: &'static str) -> Field {
    Field { name, shape, is_required: true, help }
}

const fn optional(name: &'static str, shape: Shape, help: &'static str) -> Field {
    Field { name, shape, is_required: false, help }
}

const fn gives(name: &'static str, shape: Shape) -> Field {
    required(name, shape, "")
}

const TEXTS: Shape = List(&Text);
const PRIORITY: Shape = OneOf(|| Priority::ALL.map(Priority::as_str).into());
const STATUS: Shape = OneOf(|| Status::SETTABLE.into_iter().chain([Status::Unknown]).map(Status::as_str).collect());
const PART: Shape = OneOf(|| vec!["now", "decisions", "full"]);

const WHOSE: Field = optional("identity", Text, "Whose folder. Yours by default.");
const WHICH: Field = required("filename", Text, "The file's name, such as 1780000000000-k3m9qa.md.");
const BODY: Field = required("body", Text, "The text, in markdown.");
const TAGS: Field = optional("tags", TEXTS, "Short labels.");

const FILENAME: Field = gives("filename", Text);
const IDENTITY: Field = gives("identity", Text);
const DELIVERED: &[Field] = &[FILENAME, required("identity", Text, "The recipient."), optional("note", Text, "")];
const MESSAGE: &[Field] = &[
    required("from", Text, "Empty if the file names no sender."),
    gives("body", Text),
    optional("subject", Text, ""),
    optional("inReplyTo", Text, ""),
    optional("tags", TEXTS, ""),
    optional("priority", PRIORITY, ""),
];
const LOCATED: &[Field] =
    &[FILENAME, IDENTITY, gives("folder", OneOf(|| vec!["inbox", "archive"])), gives("message", Object(MESSAGE))];
const MEMBER: &[Field] = &[
    IDENTITY,
    gives("status", STATUS),
    gives("name", OrNull(&Text)),
    optional("lastActivity", OrNull(&Count), "In Unix ms."),
    optional("inbox", Count, "How many messages wait."),
];
const URL: Field = gives("url", Text);
const TITLE: Field = gives("title", OrNull(&Text));
const RELATION: Field = gives("relation", OrNull(&Text));

/// The last is offered in channel mode only.
const TOOLS: &[Tool] = &[
    Tool {
        name: "st_msg_send",
        title: "Send a message",
        description: "Deliver a message to the inbox of another agent or a person.",
        input: &[
            required("to", Text, "The recipient, or a group: bob,carol."),
            BODY,
            optional("from", Text, "The sender. You by default."),
            optional("subject", Text, "One line."),
            optional("inReplyTo", Text, "The file name of the message that this answers."),
            TAGS,
            optional("priority", PRIORITY, "How urgent it is."),
        ],
        output: DELIVERED,
        run: Tools::send,
    },
    Tool {
        name: "st_msg_ls",
        title: "List messages",
        description: "List the file names in an inbox or an archive, oldest first.",
        input: &[
            WHOSE,
            optional("archive", Flag, "List the archive instead of the inbox."),
            optional("since", Count, "Only messages from this time on, in Unix ms."),
            optional("fromFilter", Text, "Only messages from this sender."),
        ],
        output: &[gives("matches", TEXTS), gives("archive", Flag), IDENTITY],
        run: Tools::list,
    },
    Tool {
        name: "st_msg_read",
        title: "Read a message",
        description: "Read one message from the inbox or the archive. Reading does not archive it.",
        input: &[WHICH, WHOSE, optional("fromArchive", Flag, "Look in the archive first.")],
        output: LOCATED,
        run: Tools::read,
    },
    Tool {
        name: "st_msg_archive",
        title: "Archive a message",
        description: "Move a message from the inbox to the archive. Do it as soon as you have acted on the message.",
        input: &[WHICH, WHOSE],
        output: &[FILENAME, IDENTITY, gives("outcome", OneOf(|| vec!["moved", "idempotent"]))],
        run: Tools::archive,
    },
    Tool {
        name: "st_msg_thread",
        title: "Read a thread",
        description: "Read every message that replies connect to this one, from all agents' inboxes and archives.",
        input: &[WHICH, WHOSE, optional("tree", Flag, "Put each reply after its parent, not in time order.")],
        output: &[gives("messages", List(&Object(LOCATED)))],
        run: Tools::thread,
    },
    Tool {
        name: "st_agents",
        title: "List agents",
        description: "List the agents and people that you can write to, with their status.",
        input: &[
            optional("status", STATUS, "Only those in this state."),
            optional("enrich", Flag, "Add each one's last activity and unread count."),
        ],
        output: &[gives("members", List(&Object(MEMBER)))],
        run: Tools::agents,
    },
    Tool {
        name: "st_resource_add",
        title: "Add a resource",
        description: "Show your peers a link that matters to your work, such as a pull request.",
        input: &[
            required("url", Text, "A URL with a scheme."),
            optional("title", Text, "One line."),
            TAGS,
            optional("relation", Text, "What you have to do with it, such as `owns` or `reviews`."),
            optional("body", Text, "Notes, in markdown."),
        ],
        output: &[FILENAME, IDENTITY],
        run: Tools::add_resource,
    },
    Tool {
        name: "st_resource_ls",
        title: "List resources",
        description: "List the links that an agent shows.",
        input: &[WHOSE],
        output: &[IDENTITY, gives("resources", List(&Object(&[FILENAME, URL, TITLE, gives("tags", TEXTS), RELATION])))],
        run: Tools::list_resources,
    },
    Tool {
        name: "st_resource_read",
        title: "Read a resource",
        description: "Read one of an agent's links, with its notes.",
        input: &[WHICH, WHOSE],
        output: &[FILENAME, URL, TITLE, gives("tags", TEXTS), RELATION, IDENTITY, gives("body", Text)],
        run: Tools::read_resource,
    },
    Tool {
        name: "st_resource_remove",
        title: "Remove a resource",
        description: "Delete one of your own links.",
        input: &[WHICH],
        output: &[IDENTITY, FILENAME, gives("removed", Flag)],
        run: Tools::remove_resource,
    },
    Tool {
        name: "st_context_read",
        title: "Read working notes",
        description: "Read the notes that outlive a restart or a compaction. Start here when you have lost your place.",
        input: &[WHOSE, optional("file", PART, "The present state (the default), the log of decisions, or both.")],
        output: &[IDENTITY, gives("file", PART), gives("text", Text), gives("absent", Flag)],
        run: Tools::read_context,
    },
    Tool {
        name: "st_context_write",
        title: "Save working notes",
        description: "Replace your notes on what you are doing now. Write what you would need after a restart.",
        input: &[BODY, WHOSE],
        output: &[IDENTITY, gives("path", Text), gives("bytes", Count)],
        run: Tools::write_context,
    },
    Tool {
        name: "st_context_append",
        title: "Log a decision",
        description: "Add a decision and its reason to your log.",
        input: &[
            required("decision", Text, "What was decided, in one line."),
            required("why", Text, "The reason, in one line."),
            optional("timestamp", Text, "When, in ISO 8601. Now by default."),
            WHOSE,
        ],
        output: &[IDENTITY, gives("path", Text), FILENAME, gives("line", Text)],
        run: Tools::append_context,
    },
    Tool {
        name: "st_msg_reply",
        title: "Reply to a message",
        description: "Answer a message's sender in the same thread. This does not archive the message.",
        input: &[
            required("thread", Text, "The file name of the message to answer: a channel block's messageFilename."),
            BODY,
            optional("subject", Text, "`re:` and the original's subject by default."),
            optional("all", Flag, "Also to the other recipients."),
        ],
        output: DELIVERED,
        run: Tools::reply,
    },
];

fn offered(has_channel: bool) -> &'static [Tool] {
    &TOOLS[..TOOLS.len() - usize::from(!has_channel)]
}

/// The result of `tools/list`.
pub fn list(has_channel: bool) -> Value {
    let tools = offered(has_channel).iter().map(|tool| {
        json!({
            "name": tool.name,
            "title": tool.title,
            "description": tool.description,
            "inputSchema": Object(tool.input).schema(),
            "outputSchema": Object(tool.output).schema(),
        })
    });
    json!({"tools": Value::from_iter(tools)})
}

/// The tool called `name`, if `arguments` fit its schema.
pub fn find(name: &str, arguments: &Map<String, Value>, has_channel: bool) -> Result<&'static Tool, Failure> {
    let tool = offered(has_channel).iter().find(|tool| tool.name == name);
    let tool = tool.ok_or_else(|| Failure::Misuse(format!("Tool {name} not found")))?;
    match misfit(tool.input, arguments) {
        None => Ok(tool),
        Some(field) => {
            let rule = if arguments.contains_key(field.name) { "must match" } else { "is required, and must match" };
            Err(Failure::Misuse(format!(
                "Invalid arguments for {name}: `{}` {rule} {}",
                field.name,
                field.shape.schema()
            )))
        }
    }
}

/// The first field that `object` lacks or has in another shape. A null counts as absent.
fn misfit(fields: &'static [Field], object: &Map<String, Value>) -> Option<&'static Field> {
    fields.iter().find(|field| match object.get(field.name) {
        None | Some(Value::Null) => field.is_required,
        Some(value) => !field.shape.fits(value),
    })
}

impl Shape {
    fn schema(&self) -> Value {
        match self {
            Text => json!({"type": "string"}),
            Flag => json!({"type": "boolean"}),
            Count => json!({"type": "integer", "minimum": 0}),
            OneOf(words) => json!({"type": "string", "enum": words()}),
            OrNull(shape) => json!({"anyOf": [shape.schema(), {"type": "null"}]}),
            List(item) => json!({"type": "array", "items": item.schema()}),
            Object(fields) => {
                let properties = fields.iter().map(|field| {
                    let mut schema = field.shape.schema();
                    if !field.help.is_empty() {
                        schema["description"] = field.help.into();
                    }
                    (field.name.to_owned(), schema)
                });
                let mut schema = json!({"type": "object", "properties": Map::from_iter(properties)});
                let names: Vec<_> = fields.iter().filter(|field| field.is_required).map(|field| field.name).collect();
                if !names.is_empty() {
                    schema["required"] = names.into();
                }
                schema
            }
        }
    }

    fn fits(&self, value: &Value) -> bool {
        match self {
            Text => value.is_string(),
            Flag => value.is_boolean(),
            Count => value.as_f64().is_some_and(|number| number >= 0.0 && number.fract() == 0.0),
            OneOf(words) => value.as_str().is_some_and(|word| words().contains(&word)),
            OrNull(shape) => value.is_null() || shape.fits(value),
            List(item) => value.as_array().is_some_and(|values| values.iter().all(|value| item.fits(value))),
            Object(fields) => value.as_object().is_some_and(|object| misfit(fields, object).is_none()),
        }
    }
}
