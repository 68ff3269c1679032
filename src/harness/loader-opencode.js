// Written by `st hooks install`. It loads the module that this command put on each machine.

import { homedir } from "node:os";

const data = process.env.XDG_DATA_HOME || `${homedir()}/.local/share`;

export const Smalltalk = async (input) =>
  process.env.ST_AGENT ? (await import(`${data}/smalltalk/hooks/opencode/smalltalk.js`)).Smalltalk(input) : {};
