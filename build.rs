//! Names the two things that differ between builds, so that no `cfg` has to spell them out.

fn main() {
    let has = |feature| std::env::var_os(format!("CARGO_FEATURE_{feature}")).is_some();
    let is_portable = has("PORTABLE") || std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system != "linux");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(mount, portable)");
    if is_portable {
        println!("cargo::rustc-cfg=portable");
    } else if has("MOUNT") {
        println!("cargo::rustc-cfg=mount");
    }
}
