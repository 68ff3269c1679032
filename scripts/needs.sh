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

# The npm packages: the MCP client, `pty`, Pi, and the checks of the Pi extension.
need_node_modules() {
  need node:nodejs npm python3 g++:build-essential
  if ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; then
    echo "Node.js 20 or later is needed. Install it from https://nodejs.org, then run this again." >&2
    return 1
  fi
  ! cmp -s package-lock.json node_modules/.installed || return 0
  echo "Installing the npm packages" >&2
  npm ci --ignore-scripts --loglevel=error >&2
  # Only node-pty has to be built. With Node's own headers at hand, that downloads nothing.
  local prefix
  prefix=$(node -p 'path.resolve(process.execPath, "../..")')
  [ -e "$prefix/include/node/node.h" ] || prefix=
  npm_config_nodedir=$prefix npm rebuild --loglevel=error node-pty >&2
  cp package-lock.json node_modules/.installed
}

# Puts ruff and mypy on PATH, for the benchmarks' source.
need_python_linters() {
  need python3
  python3 -c 'import ensurepip' 2>/dev/null || need no-ensurepip:python3-venv
  if ! cmp -s bench/requirements.txt target/linters/installed; then
    echo "Installing ruff and mypy" >&2
    python3 -m venv target/linters
    target/linters/bin/pip install --quiet --requirement bench/requirements.txt >&2
    cp bench/requirements.txt target/linters/installed
  fi
  PATH=$PATH:$PWD/target/linters/bin
}
