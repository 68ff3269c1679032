//! What differs between systems. This is Linux's; nothing here knows the convention.

pub(crate) mod clock;
pub(crate) mod events;
pub(crate) mod files;
pub(crate) mod mount_table;
pub(crate) mod presence;
