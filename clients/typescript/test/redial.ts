// The pauses between attempts to dial, on a mock clock.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import type { Dialer } from "tickdelta";

// The package does not export this class.
const { Link }: typeof import("../dist/link.js") = await import(new URL("../../dist/link.js", import.meta.url).href);

test("pauses grow while channels break soon, and end once one has lasted", async ({ mock }) => {
  mock.timers.enable({ apis: ["setTimeout"] });
  // This makes the jitter halve each pause.
  mock.method(Math, "random", () => 0);
  let dials = 0;
  const dial: Dialer = async () => {
    dials++;
    return { name: "mock", lanes: { reliable: 1200, unreliable: 0 }, send() {}, close() {} };
  };
  const link = new Link(dial, { opened() {}, packet() {}, lost: (cause) => assert.ifError(cause) });

  const pauses: number[] = [];
  for (const life of [0, 0, 4900, 0, 0, 0, 5000, 0, 0]) {
    const before = dials;
    link.dial();
    let pause = 0;
    for (mock.timers.tick(1); dials === before && pause < 2000; pause += 50) mock.timers.tick(50);
    pauses.push(pause);
    await setImmediate();
    link.proven();
    mock.timers.tick(life);
  }
  link.drop();
  assert.deepEqual(pauses, [0, 50, 100, 200, 400, 500, 500, 0, 50]);
});
