// Plays vectors for the judge, all in one process: transcripts.js FOLDER VECTOR...

import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { Player, Vector } from "./player.js";

const [folder = "", ...paths] = process.argv.slice(2);
for (const path of paths) {
  const vector = new Vector(path);
  const player = await Player.create(vector);
  for (const step of vector.steps) player.play(step);
  writeFileSync(join(folder, basename(path)), `${player.transcript.join("\n")}\n`);
}
