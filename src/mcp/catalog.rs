//! The tools' names, descriptions and effects. Their schemas come from the types of their functions.

use std::sync::LazyLock;

use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::failure::{Failure, log};
use super::schema;
use super::tools::{Answer, Tools, jobs, mail, notes, team};
use Effect::*;

/// Clients drop the connection at a line of 10 MiB, so a larger result is not given twice.
const MAX_REPEATED: usize = 3 << 20;

/// Which tools are offered. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Offer {
    /// Clients check this list, so it never grows.
    Plain,
    Channel,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// Something new with each call.
    Adds,
    /// Nothing is lost, and a second call changes nothing.
    Settles,
    /// Something is replaced or removed.
    Destroys,
}

type Run = dyn Fn(&Tools, Map<String, Value>) -> Answer<Value> + Send + Sync;

struct Tool {
    name: &'static str,
    title: &'static str,
    description: &'static str,
    effect: Effect,
    schemas: fn() -> [Schema; 2],
    run: Box<Run>,
}

fn tool<In: DeserializeOwned + JsonSchema + 'static, Out: Serialize + JsonSchema + 'static>(
    name: &'static str,
    title: &'static str,
    effect: Effect,
    run: fn(&Tools, In) -> Answer<Out>,
    description: &'static str,
) -> Tool {
    let run = move |tools: &Tools, arguments| {
        let misfit = |why| Failure::Misuse(format!("Invalid arguments for {name}: {why}"));
        let (summary, result) = run(tools, schema::parse(arguments).map_err(misfit)?)?;
        Ok((summary, serde_json::to_value(result)?))
    };
    let schemas = || [schema::of_input::<In>(), schema::of_output::<Out>()];
    Tool { name, title, description, effect, schemas, run: Box::new(run) }
}

#[rustfmt::skip]
static TOOLS: LazyLock<[(Offer, Vec<Tool>); 3]> = LazyLock::new(|| [
    (Offer::Plain, vec![
        tool("st_msg_send", "Send a message", Adds, mail::send,
            "Deliver a message to the inbox of another agent or a person."),
        tool("st_msg_ls", "List messages", Reads, mail::list,
            "List the file names in an inbox or an archive, oldest first."),
        tool("st_msg_read", "Read a message", Reads, mail::read,
            "Read one message from the inbox or the archive. Reading does not archive it."),
        tool("st_msg_archive", "Archive a message", Settles, mail::archive,
            "Move a message from the inbox to the archive. Do it as soon as you have acted on the message."),
        tool("st_msg_thread", "Read a thread", Reads, mail::thread,
            "Read every message that replies connect to this one, from all agents' inboxes and archives."),
        tool("st_agents", "List agents", Reads, team::agents,
            "List the agents and people that you can write to, with their status."),
        tool("st_resource_add", "Add a resource", Adds, notes::add_resource,
            "Show your peers a link that matters to your work, such as a pull request."),
        tool("st_resource_ls", "List resources", Reads, notes::list_resources,
            "List the links that an agent shows."),
        tool("st_resource_read", "Read a resource", Reads, notes::read_resource,
            "Read one of an agent's links, with its notes."),
        tool("st_resource_remove", "Remove a resource", Destroys, notes::remove_resource,
            "Delete one of your own links."),
        tool("st_context_read", "Read working notes", Reads, notes::read_context,
            "Read the notes that outlive a restart or a compaction. Start here when you have lost your place."),
        tool("st_context_write", "Save working notes", Destroys, notes::write_context,
            "Replace your notes on what you are doing now. Write what you would need after a restart."),
        tool("st_context_append", "Log a decision", Adds, notes::append_context,
            "Add a decision and its reason to your log."),
    ]),
    (Offer::Channel, vec![
        tool("st_msg_reply", "Reply to a message", Adds, mail::reply,
            "Answer a message's sender in the same thread. This does not archive the message."),
    ]),
    (Offer::All, vec![
        tool("st_status", "Show or set a status", Settles, team::status,
            "Show an agent's status, or set your own. `busy` and `dnd` hold notices of new mail."),
        tool("st_inbox", "Summarise an inbox", Reads, mail::inbox,
            "Show what waits, with senders and subjects: high priority first, then oldest."),
        tool("st_msg_search", "Search mail", Reads, mail::search,
            "Find the messages that hold all of some words, in every inbox and archive, newest first."),
        tool("st_work", "Take what is next", Settles, jobs::work,
            "Claim and read your next message or job, without waiting. You get the same one until you finish it."),
        tool("st_job_finish", "Finish a job", Adds, jobs::finish,
            "Answer a job or a message and archive it, in one step. What waited for it can then start."),
        tool("st_job_fail", "Fail a job", Adds, jobs::fail,
            "Give up your job, or cancel one that you sent, and say why. What waits for it is then blocked."),
        tool("st_job_note", "Say how a job goes", Settles, jobs::note,
            "Put one line about your job on the board, and renew your claim."),
        tool("st_board", "Show all the work", Reads, jobs::board,
            "List every open job and the latest that ended, with their states."),
        tool("st_queues", "Show or choose queues", Settles, jobs::queues,
            "List the queues, or choose those that you serve."),
        tool("st_msg_claim", "Claim a job", Settles, team::claim,
            "Take the next message of a shared inbox. You get the same one until you archive or release it."),
        tool("st_msg_release", "Give a job back", Settles, team::release,
            "Give up a claim, so that another agent can try. A job that every worker gives back fails."),
        tool("st_msg_renew", "Renew a claim", Settles, team::renew,
            "Start the time of your claim afresh."),
        tool("st_msg_claims", "List claims", Reads, team::claims,
            "List the claimed jobs and their holders."),
        tool("st_lock_add", "Take locks", Settles, team::lock,
            "Take or renew advisory locks, such as on files that you will edit: all of them, or none."),
        tool("st_lock_rm", "Free a lock", Settles, team::unlock,
            "Free one of your locks."),
        tool("st_lock_ls", "List locks", Reads, team::locks,
            "List the locks and their holders."),
    ]),
]);

fn offered(offer: Offer) -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(move |(least, _)| *least <= offer).flat_map(|(_, tools)| tools)
}

/// The result of `tools/list`.
pub fn list(offer: Offer) -> Value {
    let tools = offered(offer).map(|tool| {
        let [input, output] = (tool.schemas)();
        json!({
            "name": tool.name,
            "title": tool.title,
            "description": tool.description,
            "inputSchema": input,
            "outputSchema": output,
            "annotations": {
                "readOnlyHint": tool.effect == Reads,
                "destructiveHint": tool.effect == Destroys,
                "idempotentHint": tool.effect != Adds,
                "openWorldHint": false,
            },
        })
    });
    json!({"tools": Value::from_iter(tools)})
}

/// The result of `tools/call`. Some harnesses show the model only `content`, so the data goes there too.
pub fn call(tools: &Tools, name: &str, arguments: Map<String, Value>, offer: Offer) -> Value {
    let Some(tool) = offered(offer).find(|tool| tool.name == name) else {
        return Failure::Misuse(format!("Tool {name} not found")).into_result();
    };
    tools.client.catch_up().iter().for_each(log);
    (tool.run)(tools, arguments).map_or_else(Failure::into_result, |(summary, structured)| {
        let data = Some(structured.to_string()).filter(|data| data.len() <= MAX_REPEATED);
        let data = data.unwrap_or_else(|| "Too large to repeat as text; use the `st` command instead.".into());
        let mut result = json!({"content": [{"type": "text", "text": summary}, {"type": "text", "text": data}]});
        result["structuredContent"] = structured;
        result
    })
}
