//! What runs beside an agent for as long as it lives, whether under `st run`, `st mcp` or `st ding`.

pub mod activity;
pub mod keeper;
pub mod presence;
pub mod tidy;
