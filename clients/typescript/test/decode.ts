// The WebAssembly side of BenchmarkDecode: decode.js CODEC SCHEMA PAYLOADS PASSES.
// It prints the mean of each payload's best time in nanoseconds, and the hash of all states.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

interface Exports {
  init(memory: number, size: number, schema: number, schemaSize: number): number;
  decode(codec: number, index: number, payload: number, size: number): number;
  state(index: number): number;
}

const INPUT = 1 << 20;
const HEAP = 4 << 20;
const HEAP_SIZE = 60 << 20;

const [name = "", schemaFile = "", payloadFile = "", passes] = process.argv.slice(2);
const codec = ["learned", "protobuf", "fields", "fields2", "mask"].indexOf(name);
const payloads = readFileSync(payloadFile, "utf8")
  .split(" ")
  .map((hex) => Buffer.from(hex, "hex"));
const schema = readFileSync(schemaFile);
const memory = new WebAssembly.Memory({ initial: (HEAP + HEAP_SIZE) >> 16 });
const bytes = new Uint8Array(memory.buffer);
const { instance } = await WebAssembly.instantiate(readFileSync(new URL("decode.wasm", import.meta.url)), {
  env: { memory },
});
const call = instance.exports as unknown as Exports;
bytes.set(schema, INPUT);
assert.equal(call.init(HEAP, HEAP_SIZE, INPUT, schema.length), 0);

const best = payloads.map(() => Number.POSITIVE_INFINITY);
const hash = createHash("sha256");
for (let pass = 0; pass < Number(passes); pass++) {
  for (const [index, payload] of payloads.entries()) {
    const start = performance.now();
    bytes.set(payload, INPUT + schema.length);
    const size = call.decode(codec, index, INPUT + schema.length, payload.length);
    best[index] = Math.min(best[index] as number, performance.now() - start);
    assert.ok(size >= 0);
    if (pass === 0) hash.update(new Uint8Array(memory.buffer, call.state(index), size));
  }
}
console.log((1e6 * best.reduce((sum, time) => sum + time)) / best.length, hash.digest("hex"));
