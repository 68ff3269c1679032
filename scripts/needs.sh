# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and says so.

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# need COMMAND[:DEBIAN-PACKAGE]...
need() {
  local wanted packages=()
  for wanted in "$@"; do
    PATH=$PATH:/usr/sbin:/sbin command -v "${wanted%%:*}" >/dev/null || packages+=("${wanted#*:}")
  done
  [ ${#packages[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install these with your package manager, then run this again: ${packages[*]}" >&2
    return 1
  fi
  echo "Installing ${packages[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

need_rust() {
  PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  if ! command -v cargo >/dev/null; then
    echo "Rust 1.95 or later is needed. Install it from https://rustup.rs, then run this again." >&2
    return 1
  fi
  need cc:build-essential
}
