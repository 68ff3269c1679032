//! An agent's standing instructions: a built-in base for its role, and the user's overlays.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use smalltalk_store::FileName;
use smalltalk_store::text::one_line;

use crate::settings::user_file;

pub const ROLES: [(&str, &str); 5] = [
    ("chief-of-staff", include_str!("chief-of-staff.md")),
    ("root", include_str!("root.md")),
    ("supervisor", include_str!("supervisor.md")),
    ("worker", include_str!("worker.md")),
    ("technical-manager", include_str!("technical-manager.md")),
];
const PROTOCOL: &str = include_str!("protocol.md");

/// The instructions for `<role>` or `<role>:<specialization>`.
pub fn compose(persona: &str, overlays: &[PathBuf]) -> Result<String> {
    let (role, specialization) = persona.split_once(':').map_or((persona, None), |(role, rest)| (role, Some(rest)));
    let (_, base) = (ROLES.iter().find(|(name, _)| *name == role))
        .with_context(|| format!("unknown role: {role} (choose from {})", ROLES.map(|(name, _)| name).join(", ")))?;
    if let Some(name) = specialization {
        let is_valid = FileName::new(name).is_ok_and(|name| !name.is_hidden());
        ensure!(is_valid, "invalid specialization: \"{name}\" (it names a file, with no / and no leading dot)");
    }

    let shared = specialization.map(|name| format!("{role}/{name}.md"));
    let private = specialization.map(|name| format!("{name}.md"));
    let mut text = format!("{base}\n{PROTOCOL}");
    let mut used = Vec::new();
    for layer in [&shared, &Some(format!("{role}.md")), &private].into_iter().flatten() {
        for path in overlays.iter().map(|folder| folder.join(layer)) {
            if !used.contains(&path)
                && let Some(overlay) = user_file::read(&path)?
            {
                text += &format!(
                    "\n---\n\n> Overlay `{}`. It overrides everything above wherever they disagree.\n\n{}\n",
                    one_line(layer),
                    overlay.trim_end()
                );
                used.push(path);
            }
        }
    }

    if let (Some(name), Some(shared), Some(private)) = (specialization, shared, private) {
        ensure!(
            used.iter().any(|path| path.ends_with(&private)),
            "unknown specialization: {name} (no --overlays folder has {shared} or {private})"
        );
    }
    Ok(text)
}
