//! Pi. It has no sandbox and asks for nothing, so our extension is all that it needs.

use anyhow::Result;

use super::{Harness, Launch, Plan};
use crate::hooks::Family;

pub struct Pi;

impl Harness for Pi {
    fn package(&self) -> &'static str {
        "@earendil-works/pi-coding-agent"
    }

    fn plan(&self, _: &Launch) -> Result<Plan> {
        // The file that `st hooks install` links to, so that Pi loads it once.
        let arguments = vec!["--extension".into(), Family::Pi.module()?.to_string_lossy().into()];
        Ok(Plan { arguments, files: Family::Pi.file_changes()?, ..Plan::default() })
    }
}
