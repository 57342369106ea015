// The client's side of a match on virtual time. It answers each line with one of its own, which ends in the packets that it sends:
//
//   connect MS       the client starts
//   packet MS HEX    a packet arrives
//   frame MS         it draws, and first gives the runner's distance, whether the frame was starved, and its delay

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Endpoint, TickdeltaError } from "tickdelta";
import { type Arena, options, Tracker, WORLD } from "./arena.js";

const world = new Tracker<Arena>();
const endpoint = await Endpoint.create(options);

for await (const line of createInterface(process.stdin)) {
  const [verb, time, hex = ""] = line.split(" ");
  const now = Number(time);
  const answer: unknown[] = [];
  if (verb === "connect") {
    endpoint.attach({ reliable: 1200, unreliable: 1200 }, now);
  } else if (verb === "packet") {
    assert.ifError(endpoint.handle(Buffer.from(hex, "hex"), now));
  } else {
    const frame = endpoint.sample(WORLD, now);
    if (frame) world.interpolate(frame);
    answer.push(...(frame ? [world.snapshot.runner.get(0n)?.distance, frame.starved, frame.delay] : [-1, false, 0]));
  }
  for (let received = endpoint.receive(); received; received = endpoint.receive()) {
    if (received instanceof TickdeltaError) throw received;
  }
  for (let packet = endpoint.nextPacket(now); packet; packet = endpoint.nextPacket(now)) {
    answer.push(Buffer.from(packet.bytes).toString("hex"));
  }
  console.log(answer.join(" "));
}
