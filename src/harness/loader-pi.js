// Written by `st hooks install`. It loads the module that this command put on each machine.

import { existsSync } from "node:fs";
import { homedir } from "node:os";

const { env } = process;
const data = env.XDG_DATA_HOME || `${homedir()}/.local/share`;
const own = `${env.PI_CODING_AGENT_DIR || `${homedir()}/.pi/agent`}/extensions/smalltalk.ts`;

export default async function (pi) {
  const isLoaded = env.ST_LAUNCH === "pi" || existsSync(own);
  if (isLoaded || !(env.ST_AGENT || env.ST_IDENTITY)) return;
  await (await import(`${data}/smalltalk/hooks/pi/smalltalk.ts`)).default(pi);
}
