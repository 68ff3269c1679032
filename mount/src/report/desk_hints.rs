//! The hints for slips that only a desk or a group refuses, and for those with a shorter cure there.

use std::path::Path;

use smalltalk_store::header::Refusal;
use smalltalk_store::text::{clip, shell_path};
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Folder, Limit, Mailbox, Place};

use crate::model::{Address, Paths, place_path};
use crate::rules::Breach;

pub(super) fn hint(breach: &Breach, address: &Address, paths: &Paths) -> Option<Hint> {
    let (name, folder, is_at_desk) = (&address.name, address.folder(), address.desk.is_some());
    let send = |name: &str| paths.write("your text", folder.join(name));
    let attach = |to: &Path| format!("cp {} {}", shell_path(Path::new(".").join(name)), paths.word(to));
    Some(match breach {
        Breach::LeftOut(meant) => {
            let group = meant.iter().map(Agent::as_str).collect::<Vec<_>>().join(",");
            let name =
                if name.family().is_some() { "note.md".into() } else { name.to_string().replacen("re-all-", "re-", 1) };
            Hint::new(
                "A to: or cc: line sends nothing; only the path does. Leave it out, and name every recipient there",
                paths.write("your text", Path::new(&group).join("inbox").join(name)),
            )
        }
        Breach::Job(Refusal { reason, is_about_form: true }) => Hint::new(
            format!("{reason}. A job is written like this"),
            format!(
                "printf '%s\\n' --- 'job: NAME' 'after: [OTHER]' --- 'your text' > {}",
                paths.word(folder.join("job.md"))
            ),
        ),
        Breach::Job(Refusal { reason, .. }) => Hint::new(format!("{reason}. See the jobs"), paths.read("BOARD")),
        Breach::NoSuchParent(typed, several) => match several.first() {
            None => Hint::new(
                format!(
                    "re-<id> answers a message, and none has the id {typed}. Name a new message otherwise, or find the id"
                ),
                paths.read("INBOX"),
            ),
            Some(id) => Hint::new(
                match id.rand6() == *typed {
                    true => format!("{} ids end in {typed}. Give the whole one, such as", several.len()),
                    false => format!("{} jobs are called {typed}. Give an id, such as", several.len()),
                },
                send(&name.to_string().replacen(typed, &id.to_string(), 1)),
            ),
        },
        Breach::NobodyToAnswer(id) => Hint::new(
            format!("{id}.md does not say who sent it. Write re-{id}.md in the inbox of whoever should get it, one of"),
            paths.list_agents(),
        ),
        Breach::DealtWith { is_archived: true } => {
            let archived = place_path(&Place::mailbox(address.place.agent()?, Mailbox::Archive)).join(name);
            Hint::new(
                "The archive has that name, and an id is delivered only once. To send it afresh",
                forward(&archived, &folder, paths),
            )
        }
        Breach::AttachedElsewhere(message) => Hint::new(
            format!(
                "That id is of a message to {}, so nobody here would be told of this. Send it without the id",
                message.agent
            ),
            forward(&place_path(&message.place()).join(name), &folder, paths),
        ),
        Breach::DealtWith { .. } => {
            Hint::new("That name was trimmed, and an id is delivered only once. Use any other name", send("again.md"))
        }
        Breach::Unreadable if address.group.is_some() && name.family().is_some() => {
            Hint::new("Each of a group's copies gets an id of its own. Use a name that is no id", send("note.md"))
        }
        _ if !is_at_desk => return None,
        Breach::Delete if address.place.folder() == Some(Folder::Archive) => Hint::new(
            "Archived mail is kept until a person deletes it with `st message archive trim`, away from any desk. Leave it, or read it",
            paths.read(folder.join(name)),
        ),
        Breach::FalseSender => Hint::new(
            format!(
                "This is {}'s desk, so from cannot be anyone else. Leave it out. To pass on another's message, send its path",
                address.desk.as_ref()?
            ),
            send("note.md"),
        ),
        Breach::Move(Some(towards)) if Some(towards) != address.place.agent() || !address.is_in_inbox() => Hint::new(
            "Mail moves only from an inbox to the same agent's archive. Send a copy instead",
            forward(&folder.join(name), &place_path(&Place::mailbox(towards, Mailbox::Inbox)), paths),
        ),
        Breach::Unreadable if address.is_in_inbox() => Hint::new(
            "A text must be named *.md. A file needs a name of at most 234 bytes, which is no bare id or re-<id>. To attach this one",
            attach(&folder.join(format!("{}.txt", clip(&name.to_string(), 200)))),
        ),
        Breach::TooLarge(Limit::Message) if address.is_in_inbox() => {
            Hint::new("A message may hold 64 MiB. Attach it instead", attach(&folder.join("large.txt")))
        }
        _ => return None,
    })
}

/// The name may be a slip, so the command never makes it an agent.
pub(crate) fn no_such_agent(name: &str, near: &[Agent], paths: &Paths) -> Hint {
    let near: Vec<_> = near.iter().map(Agent::as_str).collect();
    let guess = if near.is_empty() { String::new() } else { format!(" Did you mean {}?", near.join(" or ")) };
    Hint::new(
        format!(
            "No agent is called {name}.{guess} A new one is added by mkdir at the top of the mount, never at a desk. See who there is"
        ),
        paths.list_agents(),
    )
}

/// A command that sends a copy of some mail. A message's own header would name another sender.
fn forward(mail: &Path, inbox: &Path, paths: &Paths) -> String {
    let name = mail.file_name().and_then(|name| FileName::new(name).ok()).filter(FileName::is_attachment);
    let Some(name) = name.map(|name| name.to_string()) else {
        return format!("{{ echo Forwarded:; {}; }} > {}", paths.read(mail), paths.word(inbox.join("forwarded.md")));
    };
    let suffix = name.split_once('.').unwrap_or_default().1;
    let copy = if suffix.contains('.') { suffix.into() } else { format!("forwarded.{suffix}") };
    format!("cp {} {}", paths.word(mail), paths.word(inbox.join(copy)))
}
