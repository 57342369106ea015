// Plays one golden vector, as conformance/README.md says: player.js SCHEMAS [damage] VECTOR.
// The folder SCHEMAS has a generated module, the canonical bytes and the fields' kinds of each schema file.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Change, type Codec, Endpoint, type Format, type Message, TickdeltaError } from "tickdelta";
import { damagedCopies } from "./damage.js";
import { type FieldKind, spell } from "./spell.js";

interface Schema {
  canonicalBytes: Uint8Array;
  readSnapshot(state: Uint8Array): Record<string, Map<bigint, object>>;
  kinds: FieldKind[][];
}

const path = process.argv.at(-1) as string;
const damages = process.argv.includes("damage");
const lines = readFileSync(path, "utf8").split("\n");
const setting = (name: string): string[][] =>
  lines.filter((line) => line.startsWith(`${name} `)).map((line) => line.split(" ").slice(1));
const output: string[] = [];

async function loadSchema(file: string): Promise<Schema> {
  const stem = join(process.argv[2] as string, `${basename(dirname(path))}-${basename(file, ".toml")}`);
  const { readSnapshot } = await import(`${pathToFileURL(stem)}.mjs`);
  const { kinds, canonical } = JSON.parse(readFileSync(`${stem}.json`, "utf8"));
  return { readSnapshot, kinds, canonicalBytes: Buffer.from(canonical, "base64") };
}

async function create(): Promise<Endpoint> {
  const formats: Record<string, Format> = { "*": { codecs: ["learned"] } };
  for (const [stream = "", name, file] of setting("codec")) {
    const schema = file ? (await loadSchema(file)).canonicalBytes : undefined;
    formats[stream] = { codecs: [name === "fields2" ? "fields" : (name as Codec)], schema };
  }
  for (const [stream = "", file = ""] of setting("entities")) {
    formats[stream] = { ...formats[stream], schema: (await loadSchema(file)).canonicalBytes };
  }
  const { "*": common, ...streams } = formats;
  const [snapshot, streamLimit, errors] = setting("limits")[0]?.map(Number) ?? [];
  // Damage must neither end the connection nor crowd out the real deltas that wait.
  const tolerance = damages ? { errors: 2 ** 31 - 1, waitingDeltas: 1024 } : {};
  const ids = setting("ids").flat();
  return Endpoint.create({
    ...common,
    streams,
    limits: { snapshot, streams: streamLimit, errors, ...tolerance },
    random: () => BigInt(`0x${ids.shift() ?? 1}`),
  });
}

const endpoint = await create();
const schemas = new Map<number, Schema>();
for (const [stream, file = ""] of setting("entities")) schemas.set(Number(stream), await loadSchema(file));
const redundant = setting("redundant").flat().map(Number);
const version = setting("version").length > 0 ? 2 : 1;
let ended = false;

function printError(error: TickdeltaError | undefined): void {
  if (!error || ended) return;
  output.push(`\terror ${error.code.replaceAll("-", "")}`);
  ended = error.code === endpoint.error?.code;
}

function printChange(schema: Schema, change: Change): void {
  const words: unknown[] = [change.kind, change.type, change.id, change.generation];
  const entity = Object.values(schema.readSnapshot(change.after))[change.type]?.get(change.id) ?? {};
  // An entity's id and generation come before its fields.
  for (const [index, value] of Object.values(entity).slice(2).entries()) {
    const kind = schema.kinds[change.type]?.[index] as FieldKind;
    if (change.fieldChanged(index)) words.push(`${index}=${spell(kind, value)}`);
  }
  output.push(`\t${words.join(" ")}`);
}

function printMessage(message: Message): void {
  const { stream, tick, bytes } = message;
  const hash = createHash("sha256").update(bytes).digest("hex").slice(0, 8);
  output.push(`\tmessage ${stream} ${message.late ? "late" : message.delivery} ${tick} ${bytes.length} ${hash}`);
  const schema = schemas.get(stream);
  if (schema) endpoint.forEachChange(message, (change) => printChange(schema, change));
}

function handle(packet: Uint8Array, now: number): void {
  if (damages) for (const copy of damagedCopies(packet, version)) endpoint.handle(copy, now);
  printError(endpoint.handle(packet, now));
}

function submit(verb: string, [stream = "", tick, hex = ""]: string[]): void {
  const id = Number(stream);
  const bytes = Buffer.from(hex, "hex");
  if (verb === "send") endpoint.send(id, bytes, Number(tick));
  else if (verb === "publish") endpoint.publish(id, Number(tick), bytes);
  else if (redundant.includes(id)) endpoint.sendInput(id, Number(tick), bytes);
  else endpoint.post(id, Number(tick), bytes);
}

/** Cuts a packet of version 1 into its control messages, and leaves out hellos, pings and closes. */
function* repliesIn(packet: Buffer): Generator<Buffer> {
  for (let at = 0; at < packet.length; ) {
    const [kind = 0, low = 0, high = 0] = packet.subarray(at);
    const sized = low < 0x80 ? 1 + low : 2 + (low & 0x7f) + (high << 7);
    const end = at + 1 + sized + 4;
    if (kind !== 0x74 && kind !== 0x09 && kind !== 0x0b) yield packet.subarray(at, end);
    at = end;
  }
}

function finishStep(now: number): void {
  for (let received = endpoint.receive(); received; received = endpoint.receive()) {
    if (!(received instanceof TickdeltaError)) printMessage(received);
    else if (received.code !== "peer-restarted") break;
  }
  const replies = new Set<string>();
  for (let packet = endpoint.nextPacket(now); packet; packet = endpoint.nextPacket(now)) {
    const bytes = Buffer.from(packet.bytes);
    if (version === 2) output.push(`\tout ${packet.lane} ${bytes.toString("hex")}`);
    else for (const reply of repliesIn(bytes)) replies.add(`\treply ${reply.toString("hex")}`);
  }
  output.push(...[...replies].sort());
  printError(endpoint.error);
}

for (const line of lines) {
  const [verb = "", time, ...rest] = line.split(" ");
  if (!/^(connect|reattach|packet|wait|send|post|publish)$/.test(verb)) continue;
  const now = Number(time);
  output.push(line);
  if (verb === "connect" || verb === "reattach") endpoint.attach({ reliable: 1200, unreliable: 1200 }, now);
  else if (verb === "packet") handle(Buffer.from(rest[0] ?? "", "hex"), now);
  else if (verb !== "wait") submit(verb, rest);
  finishStep(now);
}
console.log(output.join("\n"));
if (damages) console.log(`refused ${endpoint.stats().errors}`);
