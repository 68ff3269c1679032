//! The tools for working through a plan.

use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smalltalk_store::claims::Ended;
use smalltalk_store::holds::Item;
use smalltalk_store::text::counted;
use smalltalk_store::{Agent, Body, unix_millis};

use super::{Answer, Nothing, Tools};
use crate::mcp::schema::Text;

#[derive(Serialize, JsonSchema)]
pub struct Next {
    /// As `st work` prints it: the path, the header, the body, and then lines that begin with `::`. Null if there is none.
    work: Option<String>,
}

pub fn work(tools: &Tools, _: Nothing) -> Answer<Next> {
    let mut remarks = String::new();
    // Requests are answered one at a time, so a wait would hold up every other tool.
    let work =
        tools.client.work(Some(Duration::ZERO), |reason| remarks += &format!("\npassed over a message: {reason}"))?;
    if work.is_none() {
        remarks.extend(tools.client.awaited_homes().iter().map(|home| format!("\n{}", home.why_waiting())));
    }
    let summary = work.as_ref().map_or("nothing to do".into(), |work| format!("claimed: {}", work.path));
    Ok((summary + &remarks, Next { work: work.map(|work| work.to_string()) }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Remark {
    /// The job's name, file name or path.
    id: String,
    /// The text.
    body: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    /// The job's path before this call.
    path: String,
}

pub fn finish(tools: &Tools, Remark { id, body }: Remark) -> Answer<Changed> {
    let job = tools.client.find_job(id)?;
    let summary = match tools.client.finish(&job, &Body::Bytes(body.into()))? {
        Ended::Answered(answer) => format!("finished, and answered: {answer}"),
        Ended::Kept(file) => {
            format!("finished; nothing is sent for such a message or to a retired sender, so the text is in {file}")
        }
        Ended::GivenBack => "there was no text, so the job was given back unfinished".into(),
        Ended::Archived | Ended::Failed => "there was no text, so it was only archived".into(),
    };
    Ok((summary, Changed { path: job.to_string() }))
}

pub fn fail(tools: &Tools, Remark { id, body }: Remark) -> Answer<Changed> {
    let job = tools.client.find_job(id)?;
    tools.client.fail(&job, &Body::Bytes(body.into()))?;
    Ok(("marked as failed".into(), Changed { path: job.to_string() }))
}

pub fn note(tools: &Tools, Remark { id, body }: Remark) -> Answer<Changed> {
    let job = tools.client.find_job(id)?;
    tools.client.note(&Item::Job(job.agent.clone(), job.name.clone()), &body)?;
    Ok(("noted, and renewed".into(), Changed { path: job.to_string() }))
}

#[derive(Serialize, JsonSchema)]
pub struct Board {
    /// A line for each job: state, name, who, age and detail, with tabs between them. Then what needs a person.
    board: String,
}

pub fn board(tools: &Tools, _: Nothing) -> Answer<Board> {
    let (page, needs) = tools.client.board()?;
    let board = page.render(unix_millis(SystemTime::now()), "list all: st board --json") + &needs.foot();
    Ok((counted(page.rows.len() + page.left, "job"), Board { board }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Serving {
    /// The queues to serve from now on, in place of the present ones.
    set: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Queues {
    /// Those that st_work gives you jobs from.
    served: Vec<Text<Agent>>,
    all: Vec<Text<Agent>>,
}

pub fn queues(tools: &Tools, Serving { set }: Serving) -> Answer<Queues> {
    if let Some(names) = set {
        let queues = names.iter().map(|name| Agent::new(name)).collect::<Result<Vec<_>, _>>()?;
        // A model must not open another's inbox to itself, nor make an agent by a slip.
        tools.client.serve(&tools.client.writer(None)?, &queues, true)?;
    }
    let served = tools.store().served_by(&tools.agent);
    let summary = format!("you serve {}", counted(served.len(), "queue"));
    let all = tools.store().queues().into_iter().map(Text).collect();
    Ok((summary, Queues { served: served.into_iter().map(Text).collect(), all }))
}
