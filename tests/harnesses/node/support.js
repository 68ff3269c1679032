// What the Node tests share. `cargo test` starts them with a scratch HOME and the built `st` on PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** A message's name, whose id ends in `number` as six digits. */
export const name = (number) => `${1_700_000_000_000 + number}-${String(number).padStart(6, "0")}.md`;

export async function eventually(what, condition) {
  const deadline = Date.now() + 60_000;
  while (!condition()) {
    assert(Date.now() < deadline, `gave up waiting until ${what}`);
    await sleep(10);
  }
}

export class Tree {
  constructor(root = fs.mkdtempSync(path.join(process.env.HOME, "root-"))) {
    this.root = root;
    for (const folder of ["alice/inbox", "alice/archive", "bob/inbox", "bob/archive"]) {
      fs.mkdirSync(this.path(folder), { recursive: true });
    }
  }

  path(file) {
    return path.join(this.root, file);
  }

  env(agent) {
    return { ...process.env, ST_ROOT: this.root, ST_AGENT: agent, ST_FSYNC: "0" };
  }

  write(file, text) {
    fs.writeFileSync(this.path(".staged"), text);
    fs.renameSync(this.path(".staged"), this.path(file));
  }

  read(file) {
    return fs.readFileSync(this.path(file), "utf8");
  }

  /** An `st` for ST_BIN that is slow to start a session's jobs, as on a busy machine. */
  slowSt() {
    const file = `${this.root}-slow-st`;
    fs.writeFileSync(file, '#!/bin/sh\n[ "$3" = news ] || sleep 0.5\nexec st "$@"\n', { mode: 0o755 });
    return file;
  }

  /** Runs the command line as `agent`. */
  st(agent, ...args) {
    return execFileSync("st", args, { env: this.env(agent), encoding: "utf8", stdio: "pipe" }).trimEnd();
  }
}
