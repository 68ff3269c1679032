//! Finding the messages that a new job's `after` names.

use foldhash::HashSet;

use super::Index;
use crate::header::{Awaiting, Refusal, Ties};
use crate::plan::MOST_AWAITED;
use crate::text::clip;
use crate::{Agent, MessageId, format_age};

/// The name of a job that ended more milliseconds ago than this is probably from an older plan.
const FRESH_FOR: u64 = 10 * 60 * 1000;
const MOST_SUGGESTED: usize = 3;

impl Index {
    /// What a job would wait for and retry if it were sent at `now`, in Unix milliseconds. Each message is there once.
    pub fn resolve_after(&self, job: &Awaiting, now: u64) -> Result<Ties, Refusal> {
        let mut awaited = Vec::new();
        let mut seen = HashSet::default();
        for word in &job.words {
            awaited.extend(self.meant_by(job, word, now)?.into_iter().filter(|id| seen.insert(*id)));
            if awaited.len() > MOST_AWAITED {
                return Err(Refusal::too_many());
            }
        }
        match (&job.sender, &job.name) {
            (Some(sender), Some(name)) if self.would_cycle(sender, name, &awaited) => Err(Refusal::of_names(format!(
                "this retries your failed job {name}, and its `after` leads back to that, so it would wait for itself; \
                 take out what waits for {name}"
            ))),
            (Some(sender), Some(name)) => Ok(Ties { awaited, retried: self.plan.would_retry(sender, name) }),
            _ => Ok(Ties { awaited, retried: None }),
        }
    }

    /// Only a word that is neither an id nor a name takes a look at every id or every name.
    fn meant_by(&self, job: &Awaiting, word: &str, now: u64) -> Result<Vec<MessageId>, Refusal> {
        if let Some(id) = MessageId::from_reference(word) {
            let reason = || format!("`after` names {id}, but no message has that id; check it, or give the job's name");
            return self.contains(id).then(|| vec![id]).ok_or_else(|| Refusal::of_names(reason()));
        }
        let word = word.strip_suffix(".md").unwrap_or(word);
        if let Some(jobs) = self.meant_by_name(job, word, now)? {
            return Ok(jobs);
        }
        let ids = self.ids_ending_in(&word.to_ascii_lowercase());
        if let [first, _, ..] = ids[..] {
            return Err(Refusal::of_names(format!(
                "{} ids end in {word}; give the whole one, such as {first}",
                ids.len()
            )));
        }
        if !ids.is_empty() {
            return Ok(ids);
        }
        let mut names = job.sender.iter().flat_map(|sender| self.job_names(sender));
        let in_another_case = names.find(|name| name.eq_ignore_ascii_case(word));
        let jobs = in_another_case.map_or(Ok(None), |name| self.meant_by_name(job, name, now))?;
        jobs.ok_or_else(|| self.names_nothing(job.sender.as_ref(), word))
    }

    fn meant_by_name(&self, job: &Awaiting, name: &str, now: u64) -> Result<Option<Vec<MessageId>>, Refusal> {
        let copies = job.sender.as_ref().map(|sender| self.newest_named(sender, name)).unwrap_or_default();
        let ids = || copies.iter().map(MessageId::to_string).collect::<Vec<_>>().join(", ");
        if job.name.as_deref() == Some(name) {
            let earlier =
                if copies.is_empty() { String::new() } else { format!(", or give the earlier one's id: {}", ids()) };
            return Err(Refusal::of_names(format!(
                "the job {name} cannot wait for itself; take it out of `after`{earlier}"
            )));
        }
        // An end that is far in the future is by another machine's clock, and says nothing of the job's age.
        let end =
            |id: &MessageId| self.job(*id)?.ended.map(|end| if end > now + FRESH_FOR { id.millis() } else { end });
        let ends: Option<Vec<_>> = copies.iter().map(end).collect();
        match ends.and_then(|ends| Some(now.saturating_sub(ends.into_iter().max()?))) {
            Some(age) if age > FRESH_FOR => Err(Refusal::of_names(format!(
                "your job {name} ended {} ago, so it may be from an older plan; send the new {name} first, or if you \
                 mean that one, give its id: {}",
                format_age(age),
                ids()
            ))),
            _ => Ok(Some(copies).filter(|copies| !copies.is_empty())),
        }
    }

    fn names_nothing(&self, sender: Option<&Agent>, word: &str) -> Refusal {
        let word = clip(word, 100);
        let anothers = self.named(word).pop().and_then(|id| Some((id, self.sender(id)?)));
        let near = sender.map(|sender| nearest(word, self.job_names(sender))).unwrap_or_default();
        let cure = match (sender, anothers) {
            (None, _) => "a name is its sender's own, so say who you are, or give an id".into(),
            (_, Some((id, other))) => format!("for {other}'s job of that name, give its id: {id}"),
            _ if near.is_empty() => "send that job first, or leave it out".into(),
            _ => format!("send that job first, or give one of the nearest names: {}", near.join(", ")),
        };
        Refusal::of_names(format!("`after` names {word:?}, which is no job of yours and no message; {cure}"))
    }
}

fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut near: Vec<_> = names.map(|name| (strsim::osa_distance(word, name), name)).collect();
    near.sort_unstable();
    near.into_iter().take(MOST_SUGGESTED).map(|(_, name)| name).collect()
}
