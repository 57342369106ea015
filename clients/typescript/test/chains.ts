// Plays a codec's own vectors on its decoder as WebAssembly, and prints how many payloads there were: chains.js CODEC FILE.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** chains.c has the other side. */
interface Exports {
  init(memory: number, size: number, isProtobuf: boolean): void;
  decodeState(payload: number, size: number): number;
  decodeBlock(payload: number, size: number): number;
  bytes(): number;
  size(): number;
  entries(): number;
  entryStream(index: number): number;
  entryTick(index: number): number;
  entrySize(index: number): number;
}

/** Each file spells its results in one of these ways. Bytes are in hex, and an entry is a stream, a tick and a size. */
interface Step {
  payload: string;
  state?: string;
  bytes?: string;
  entries?: number[][];
  messages?: { stream?: number; tick?: number; repeat?: number; bytes?: string }[];
}

interface Decoded {
  hex: string;
  entries: number[][];
}

const INPUT = 1 << 20;
const HEAP = 4 << 20;
const HEAP_SIZE = 28 << 20;

function expected(step: Step): Decoded {
  const result = { hex: step.state ?? step.bytes ?? "", entries: step.entries ?? [] };
  for (const { stream = 0, tick = 0, repeat, bytes = "" } of step.messages ?? []) {
    const hex = bytes.repeat(repeat || 1);
    result.hex += hex;
    result.entries.push([stream, tick, hex.length / 2]);
  }
  return result;
}

function decoded(call: Exports, memory: Buffer): Decoded {
  return {
    hex: memory.toString("hex", call.bytes(), call.bytes() + call.size()),
    entries: Array.from({ length: call.entries() }, (_, i) => [
      call.entryStream(i),
      call.entryTick(i),
      call.entrySize(i),
    ]),
  };
}

const [codec, path = ""] = process.argv.slice(2);
const chains: { name: string; steps?: Step[]; blocks?: Step[] }[] = JSON.parse(readFileSync(path, "utf8"));
const module = await WebAssembly.compile(readFileSync(new URL("chains.wasm", import.meta.url)));
let payloads = 0;
for (const { name, steps = [], blocks = [] } of chains) {
  const memory = new WebAssembly.Memory({ initial: (HEAP + HEAP_SIZE) >> 16 });
  const bytes = Buffer.from(memory.buffer);
  const call = (await WebAssembly.instantiate(module, { env: { memory } })).exports as unknown as Exports;
  call.init(HEAP, HEAP_SIZE, codec === "protobuf");
  for (const [index, step] of [...steps, ...blocks].entries()) {
    const want = expected(step);
    const decode = want.entries.length > 0 ? call.decodeBlock : call.decodeState;
    assert.equal(decode(INPUT, bytes.write(step.payload, INPUT, "hex")), 0, `${name} refuses step ${index}`);
    assert.deepEqual(decoded(call, bytes), want, `${name} differs at step ${index}`);
    payloads++;
  }
}
console.log(payloads);
