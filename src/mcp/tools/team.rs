//! The tools for working beside others: who is there, and who holds what.

use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smalltalk_store::activity::Doing;
use smalltalk_store::holds::{Item, LockName};
use smalltalk_store::mail::Reference;
use smalltalk_store::text::counted;
use smalltalk_store::{Agent, Client, Error, Status, Store, unix_millis};

use super::mail::message_name;
use super::{Answer, Nothing, Result, Tools, described};
use crate::mcp::schema::{Text, Word};

#[derive(Deserialize, JsonSchema)]
pub struct Roll {
    /// Only those in this state.
    status: Option<Word<Status>>,
    /// Add what each is doing, its last activity and unread count.
    #[serde(default)]
    enrich: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Member {
    identity: Text<Agent>,
    status: Word<Status>,
    name: Option<String>,
    /// In Unix ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_activity: Option<Option<u64>>,
    /// How many messages wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    inbox: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<Activity>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Activity {
    state: Text<Doing>,
    /// In Unix ms.
    since: u64,
    detail: String,
    may_be_stale: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Members {
    members: Vec<Member>,
}

pub fn agents(tools: &Tools, Roll { status, enrich }: Roll) -> Answer<Members> {
    let list = if enrich { Store::enriched_members } else { Store::members };
    let members = list(tools.store(), status.map(|word| word.0))?.into_iter().map(|member| Member {
        identity: Text(member.identity),
        status: Word(member.status),
        name: member.name,
        last_activity: member.activity.as_ref().map(|activity| activity.last_activity),
        inbox: member.activity.as_ref().map(|activity| activity.inbox),
        activity: member.doing.map(|activity| Activity {
            state: Text(activity.doing),
            since: activity.since,
            detail: activity.detail.to_string(),
            may_be_stale: activity.may_be_stale(unix_millis(SystemTime::now())),
        }),
    });
    Ok((counted(members.len(), "agent"), Members { members: members.collect() }))
}

#[derive(Deserialize, JsonSchema)]
pub struct StatusChange {
    /// Whose status. Yours by default.
    identity: Option<String>,
    /// The new status, which cannot be `unknown`.
    set: Option<Word<Status>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Standing {
    identity: Text<Agent>,
    status: Word<Status>,
}

pub fn status(tools: &Tools, StatusChange { identity, set }: StatusChange) -> Answer<Standing> {
    let agent =
        if set.is_some() { tools.client.writer(identity.as_deref()) } else { tools.client.agent(identity.as_deref()) }?;
    if let Some(Word(status)) = set {
        tools.client.set_status(&agent, status)?;
    }
    let status = tools.store().status(&agent);
    Ok((format!("{agent} is {status}"), Standing { identity: Text(agent), status: Word(status) }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Queue {
    /// The agent whose inbox holds the jobs.
    queue: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Job {
    /// The agent whose inbox holds the job.
    queue: String,
    /// The job's file name.
    filename: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct HeldJob {
    /// The agent whose inbox holds the job. It is found by default.
    queue: Option<String>,
    /// The job's file name.
    filename: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Claim {
    #[serde(flatten)]
    job: Job,
    holder: String,
    attempt: u64,
    /// In Unix ms. Null if it lasts as long as its holder runs.
    lapses: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Claimed {
    /// Null if there is no job to take.
    job: Option<Claim>,
}

pub fn claim(tools: &Tools, Queue { queue }: Queue) -> Answer<Claimed> {
    // An empty name would otherwise stand for the caller's own inbox.
    let queue = tools.client.agent(Some(Agent::new(&queue)?.as_str()))?;
    // Requests are answered one at a time, so a wait would hold up every other tool.
    let claimed = tools.client.claim(&queue, Some(Duration::ZERO))?;
    let mut summary = match &claimed.job {
        Some(job) => format!("claimed: {queue}/{}", job.filename),
        None => format!("no messages to claim in {queue}'s inbox"),
    };
    let home =
        claimed.awaits_home.filter(|_| claimed.job.is_none()).and_then(|_| tools.client.store().home_elsewhere(&queue));
    summary.extend(home.map(|home| format!(" yet: {}", home.why_waiting())));
    summary.extend(claimed.unfit.iter().map(|(_, reason)| format!("\npassed over a job: {reason}")));
    Ok((summary, Claimed { job: described(claimed.job)? }))
}

impl HeldJob {
    /// Makes one `change` to the claim, and says that it is `done`.
    fn change(self, tools: &Tools, change: fn(&Client, &Item) -> Result<(), Error>, done: &str) -> Answer<Job> {
        let name = message_name(tools, &self.filename)?;
        let queue = match self.queue {
            Some(queue) => Agent::new(&queue)?,
            None => match tools.client.find_claim(&Reference::Name(name.clone()))? {
                Some(Item::Job(queue, _)) => queue,
                _ => return Err(Error::NotHeld(name.to_string()).into()),
            },
        };
        let job = Job { queue: queue.to_string(), filename: name.to_string() };
        change(&tools.client, &Item::Job(queue, name))?;
        Ok((format!("{done}: {}/{}", job.queue, job.filename), job))
    }
}

pub fn release(tools: &Tools, job: HeldJob) -> Answer<Job> {
    job.change(tools, Client::release, "released")
}

pub fn renew(tools: &Tools, job: HeldJob) -> Answer<Job> {
    job.change(tools, Client::renew, "renewed")
}

#[derive(Deserialize, JsonSchema)]
pub struct AnyQueue {
    /// Only the jobs in this agent's inbox.
    queue: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Claims {
    claims: Vec<Claim>,
}

pub fn claims(tools: &Tools, AnyQueue { queue }: AnyQueue) -> Answer<Claims> {
    let jobs = tools.client.claims(queue.as_deref())?;
    Ok((counted(jobs.len(), "claim"), Claims { claims: described(jobs)? }))
}

#[derive(Deserialize, JsonSchema)]
pub struct LockNames {
    /// Any names, such as the paths of files.
    names: Vec<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Lock {
    name: String,
    holder: String,
    /// In Unix ms. Null if it lasts as long as its holder runs.
    lapses: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Locks {
    locks: Vec<Lock>,
}

pub fn lock(tools: &Tools, LockNames { names }: LockNames) -> Answer<Locks> {
    let names = names.iter().map(LockName::resolve).collect::<Result<Vec<_>, _>>()?;
    let locks = tools.client.lock(&names)?;
    Ok((format!("holding {}", counted(locks.len(), "lock")), Locks { locks: described(locks)? }))
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct OneLock {
    /// The lock's name.
    name: String,
}

pub fn unlock(tools: &Tools, lock: OneLock) -> Answer<OneLock> {
    let item = Item::Lock(tools.client.unlock(lock.name.as_ref())?);
    Ok((format!("freed {item}"), lock))
}

pub fn locks(tools: &Tools, _: Nothing) -> Answer<Locks> {
    let locks = tools.client.holdings()?.locks;
    Ok((counted(locks.len(), "lock"), Locks { locks: described(locks)? }))
}
