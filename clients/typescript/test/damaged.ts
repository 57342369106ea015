// Plays vectors with cut and corrupted copies before their packets: damaged.js VECTOR...

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Limits } from "tickdelta";
import { below, damagedCopies, holdsNoBlock } from "./damage.js";
import { Player, Vector } from "./player.js";

/** With these, damage neither ends the connection nor crowds out the real deltas that wait. */
const TOLERANT: Limits = { errors: 2 ** 31 - 1, waitingDeltas: 1024 };
const DEFAULT_ERROR_LIMIT = 16;
/** Only the first damaged block reaches a reader that is sound, so each vector is played from several steps on. */
const STARTS = 4;

const vectors = process.argv.slice(2).map((path) => new Vector(path));

const misbehaves = (vector: Vector): boolean => vector.lines.includes("\terror misbehaving");

type Choice = (copy: Uint8Array, step: number) => boolean;

async function playDamaged(vector: Vector, limits: Limits, isChosen: Choice): Promise<Player> {
  const player = await Player.create(vector, limits);
  // Flipping a bit of a packet that is damaged already may mend it, which would be another conversation.
  const refused = new Set(vector.lines.filter((_, index) => vector.lines[index + 1] === "\terror checksum"));
  for (const [index, step] of vector.steps.entries()) {
    const [verb, now, hex = ""] = step.split(" ");
    const copies =
      verb === "packet" && (!refused.has(step) || misbehaves(vector)) ? damagedCopies(Buffer.from(hex, "hex")) : [];
    for (const copy of copies) if (isChosen(copy, index)) player.endpoint.handle(copy, Number(now));
    if (player.endpoint.error?.code === "misbehaving") break;
    player.play(step);
  }
  return player;
}

const isMessage = (line: string): boolean => line.startsWith("\tmessage ");
const isEvery = (line: string): boolean => isMessage(line) && line.includes(" every ");

/** The order within a step is left out, since a copy with one message damaged may bring the next one early. */
function messagesByPacket(lines: string[]): string[][] {
  return lines
    .join("\n")
    .split("\npacket ")
    .map((step) => step.split("\n").filter(isMessage).sort());
}

/** No message is false, and those of Every come once and in order. It returns how many of those are missing. */
function assertNothingFalse(vector: Vector, { transcript }: Player): number {
  const genuine = new Set(vector.lines);
  for (const line of transcript.filter(isMessage)) assert.ok(genuine.has(line), `${vector.path} has no ${line}`);
  const sent = vector.lines.filter(isEvery);
  const got = transcript.filter(isEvery);
  let next = 0;
  for (const line of got) {
    next = sent.indexOf(line, next) + 1;
    assert.ok(next > 0, `${vector.path}: ${line} is repeated or out of order`);
  }
  return sent.length - got.length;
}

test("copies that hold no block change no message", async () => {
  let refused = 0;
  for (const vector of vectors) {
    const player = await playDamaged(vector, TOLERANT, (copy) => vector.version === 1 || holdsNoBlock(copy));
    assert.deepEqual(messagesByPacket(player.transcript), messagesByPacket(vector.lines), vector.path);
    assert.notEqual(player.endpoint.error?.code, "misbehaving", vector.path);
    refused += player.endpoint.stats().errors;
  }
  assert.ok(refused > 1000, `only ${refused} copies were refused`);
});

test("copies of blocks may stop the messages of Every, and bring no false message", async () => {
  let stopped = 0;
  for (const vector of vectors.filter(({ version }) => version === 2)) {
    for (let round = 0; round < STARTS; round++) {
      const start = round === 0 ? 0 : below(vector.steps.length);
      const player = await playDamaged(vector, TOLERANT, (_, step) => step >= start);
      if (assertNothingFalse(vector, player) > 0) stopped++;
    }
  }
  assert.ok(stopped > 20, `only ${stopped} readers of blocks were broken`);
});

test("under the limit on errors, copies end the connection and bring no false message", async () => {
  let ended = 0;
  for (const vector of vectors) {
    const player = await playDamaged(vector, {}, () => true);
    assertNothingFalse(vector, player);
    if (player.endpoint.error?.code === "misbehaving") ended++;
  }
  assert.ok(ended > vectors.length / 2, `only ${ended} connections have ended`);
});

test("where the server misbehaves, copies count towards the same limit, and so bring the end early", async () => {
  const misbehaving = vectors.filter(misbehaves);
  assert.notEqual(misbehaving.length, 0);
  for (const vector of misbehaving) {
    const { endpoint, transcript } = await playDamaged(vector, {}, () => true);
    assert.equal(endpoint.error?.code, "misbehaving");
    assert.ok(endpoint.stats().errors > DEFAULT_ERROR_LIMIT);
    assert.ok(!transcript.includes(vector.steps.at(-1) as string));
  }
});
