//! What a path or a text means, by the documented rules alone.

pub const STATUSES: [&str; 5] = ["available", "away", "busy", "dnd", "offline"];
pub const OPTIONAL_FOLDERS: [&str; 5] = ["tasks", "journal", "resources", "context", "context/decisions"];
const RESERVED: &str = "inbox archive resources status name available busy away dnd offline unknown members agents \
                        overview tasks journal unread by-thread";

/// Where a file lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Top,
    View,
    Home,
    Inbox,
    Archive,
    Tasks,
    Journal,
    Resources,
    Context,
    Decisions,
}

pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub fn owner(path: &str) -> &str {
    path.split('/').next().unwrap()
}

pub fn place(path: &str) -> Place {
    match split(path).0.split('/').collect::<Vec<_>>()[..] {
        [""] => Place::Top,
        ["unread" | "members" | "by-thread" | "tasks", ..] => Place::View,
        [_] => Place::Home,
        [_, "inbox"] => Place::Inbox,
        [_, "archive"] => Place::Archive,
        [_, "tasks"] => Place::Tasks,
        [_, "journal"] => Place::Journal,
        [_, "resources"] => Place::Resources,
        [_, "context"] => Place::Context,
        [_, "context", "decisions"] => Place::Decisions,
        _ => unreachable!("no operation goes to {path}"),
    }
}

pub fn is_agent(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.chars().all(|c| plain(c) || "-.".contains(c))
        && name.starts_with(plain)
        && name.ends_with(plain)
        && !RESERVED.split(' ').any(|word| word == name)
}

pub fn is_markdown(name: &str) -> bool {
    name.to_lowercase().ends_with(".md")
}

pub fn is_scratch(name: &str) -> bool {
    let leftover = ["~", ".tmp", ".part", ".swp", ".bak", ".orig", ".new"].iter().any(|end| name.ends_with(end))
        || name.contains(".tmp.")
        || name.contains(".tmp-")
        || name == "4913"
        || name
            .rsplit_once('.')
            .is_some_and(|(stem, end)| end.parse::<u64>().is_ok() && (is_markdown(stem) || stem == "status"))
        || name.starts_with("sed") && name.len() == 9
        || name.starts_with("tmp");
    name.starts_with(['.', '#', '~']) || leftover && !is_markdown(name)
}

/// An editor's own file, which nobody will miss.
pub fn is_litter(path: &str) -> bool {
    path.ends_with(".swp") || path.ends_with('~') || path.ends_with("/4913")
}

/// The id in `<id>.md` or `<id>.<ext>`.
pub fn id_of(name: &str) -> Option<&str> {
    let (id, _) = name.split_once('.')?;
    let (time, random) = id.split_once('-')?;
    let valid = time.len() == 13 && time.bytes().all(|c| c.is_ascii_digit()) && random.len() == 6;
    (valid && random.bytes().all(|c| c.is_ascii_digit() || c.is_ascii_lowercase())).then_some(id)
}

pub fn is_attachment(name: &str) -> bool {
    id_of(name).is_some_and(|id| name != format!("{id}.md"))
}

/// A text whose header, if it has one, is in the plain form.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text {
    pub header: std::collections::BTreeMap<String, String>,
    pub body: String,
}

impl Text {
    pub fn parse(text: &str) -> Self {
        let Some((lines, body)) = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")) else {
            return Self { body: text.into(), ..Self::default() };
        };
        let fields = lines.lines().filter_map(|line| line.split_once(": "));
        let header = fields.map(|(key, value)| (key.into(), value.trim_matches(['"', '\'']).into())).collect();
        Self { header, body: body.into() }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.header.get(key).map(String::as_str)
    }
}

pub fn ends_inside_header(text: &str) -> bool {
    text.starts_with("---\n") && !text.contains("\n---\n")
}
