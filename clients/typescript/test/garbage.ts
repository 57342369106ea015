// Plays the lines that drawing.ts was given once more, through `connect`: garbage.js LINES.
// For the last fifth of the match it prints the bytes that the heap has grown by, the snapshots and the frames.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { GCProfiler, getHeapSpaceStatistics } from "node:v8";
import { type Client, connect, FrameReader, type Receiver, shortFrame, shortMark } from "tickdelta";
import { type Arena, options, type Runner, Tracker, WORLD } from "./arena.js";

interface Step {
  now: number;
  /** A packet, as a byte stream carries it. A step without one draws a frame. */
  chunk: Uint8Array | undefined;
}

const steps = readFileSync(process.argv[2] as string, "utf8")
  .split("\n")
  .slice(1)
  .map((line): Step => {
    const [, now, hex] = line.split(" ");
    return { now: Number(now), chunk: hex ? shortFrame(Buffer.from(hex, "hex")) : undefined };
  });

// The platform's clock makes a number for each call. This one hands out those of a list that holds them boxed.
const times: unknown[] = [...steps.map((step) => step.now), "boxed"];
let position = 0;
performance.now = () => times[position] as number;

const counts = { snapshots: 0, frames: 0, wounds: 0, sent: 0 };
const runner = {
  changed(now: Runner, before: Runner): void {
    if (now.health !== before.health) counts.wounds++;
  },
};
const newest = new Tracker<Arena>({ runner });
const drawn = new Tracker<Arena>();
const reader = new FrameReader();
let receiver: Receiver;
const handle = (packet: Uint8Array): void => receiver.packet(packet, "unreliable");

function play(client: Client | undefined): void {
  const { chunk } = steps[position] as Step;
  if (chunk) {
    reader.read(chunk, handle);
  } else {
    const frame = client?.sample(WORLD, performance.now());
    if (frame) drawn.interpolate(frame);
    counts.frames++;
  }
  position++;
}

const client = await connect({
  ...options,
  async dial(own) {
    receiver = own;
    reader.read(shortMark(), handle);
    setImmediate(() => {
      while (counts.snapshots === 0) play(undefined);
    });
    return { name: "replay", lanes: { reliable: 1200, unreliable: 1200 }, send: () => counts.sent++, close() {} };
  },
  onError: (error) => assert.fail(error),
  onMessage({ bytes }) {
    newest.update(bytes);
    counts.snapshots++;
  },
});

function playUpTo(end: number): void {
  while (position < end) play(client);
}

/** Every object starts in these spaces. The others grow when code is compiled. */
function heapSize(): number {
  const young = getHeapSpaceStatistics().filter((space) => space.space_name.startsWith("new_"));
  assert.notEqual(young.length, 0);
  return young.reduce((sum, space) => sum + space.space_used_size, 0);
}

function growthDuring(work: () => void): number {
  const profiler = new GCProfiler();
  profiler.start();
  const before = heapSize();
  work();
  const growth = heapSize() - before;
  assert.deepEqual(profiler.stop().statistics, [], "a collection has hidden garbage");
  return growth;
}

playUpTo(Math.floor((4 * steps.length) / 5));
growthDuring(() => {});
const overhead = growthDuring(() => {});
Object.assign(counts, { snapshots: 0, frames: 0, wounds: 0, sent: 0 });
const growth = growthDuring(() => playUpTo(steps.length - 1)) - overhead;
assert.ok(Math.min(...Object.values(counts)) > 100, JSON.stringify(counts));
assert.equal(client.state, "connected");
client.close();
console.log(growth, counts.snapshots, counts.frames);
