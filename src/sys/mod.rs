//! What differs between systems for the program alone. The rest is in the store's `sys`.

#[cfg_attr(not(portable), path = "native.rs")]
#[cfg_attr(portable, path = "portable.rs")]
mod back_end;

pub use back_end::*;

/// Where a process stands among the others.
#[derive(Clone, Copy)]
pub struct Standing {
    pub parent: i32,
    pub group: i32,
    /// The group that its terminal gives keys to.
    pub foreground: i32,
}
