// Plays golden vectors, as conformance/README.md says.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { type Codec, Endpoint, type Format, type Limits, type Message, TickdeltaError } from "tickdelta";
import { loadSchema, type Tracker } from "./schemas.js";
import { spellChanges } from "./spell.js";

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

export class Vector {
  readonly path: string;
  readonly lines: string[];
  readonly steps: string[];
  readonly version: number;

  constructor(path: string) {
    this.path = path;
    this.lines = readFileSync(path, "utf8").split(/\r?\n/);
    this.steps = this.lines.filter((line) => /^(connect|reattach|packet|wait|send|post|publish) /.test(line));
    this.version = this.setting("version").length > 0 ? 2 : 1;
  }

  /** Returns the words of each line that sets this. */
  setting(name: string): string[][] {
    return this.lines.filter((line) => line.startsWith(`${name} `)).map((line) => line.split(" ").slice(1));
  }
}

async function createEndpoint(vector: Vector, limits: Limits): Promise<Endpoint> {
  const formats: Record<string, Format> = { "*": { codecs: ["learned"] } };
  for (const [stream = "", name, file] of vector.setting("codec")) {
    const schema = file ? (await loadSchema(vector.path, file)).canonicalBytes : undefined;
    formats[stream] = { codecs: [name === "fields2" ? "fields" : (name as Codec)], schema };
  }
  for (const [stream = "", file = ""] of vector.setting("entities")) {
    formats[stream] = { ...formats[stream], schema: (await loadSchema(vector.path, file)).canonicalBytes };
  }
  const { "*": common, ...streams } = formats;
  const [snapshot, streamLimit, errors] = vector.setting("limits")[0]?.map(Number) ?? [];
  const ids = vector.setting("ids").flat();
  return Endpoint.create({
    ...common,
    streams,
    limits: { snapshot, streams: streamLimit, errors, ...limits },
    random: () => BigInt(`0x${ids.shift() ?? 1}`),
  });
}

export class Player {
  readonly endpoint: Endpoint;
  readonly transcript: string[] = [];
  readonly #vector: Vector;
  readonly #trackers = new Map<number, Tracker>();
  #ended = false;

  /** The limits replace those of the vector. */
  static async create(vector: Vector, limits: Limits = {}): Promise<Player> {
    const player = new Player(vector, await createEndpoint(vector, limits));
    for (const [stream, file = ""] of vector.setting("entities")) {
      const schema = await loadSchema(vector.path, file);
      player.#trackers.set(
        Number(stream),
        spellChanges(schema, (line) => player.#print(line)),
      );
    }
    return player;
  }

  private constructor(vector: Vector, endpoint: Endpoint) {
    this.#vector = vector;
    this.endpoint = endpoint;
  }

  play(step: string): void {
    const [verb = "", time, ...rest] = step.split(" ");
    const now = Number(time);
    this.transcript.push(step);
    if (verb === "connect" || verb === "reattach") this.endpoint.attach({ reliable: 1200, unreliable: 1200 }, now);
    else if (verb === "packet") this.#printError(this.endpoint.handle(Buffer.from(rest[0] ?? "", "hex"), now));
    else if (verb !== "wait") this.#submit(verb, rest);
    this.#takeMessages();
    this.#takePackets(now);
    this.#printError(this.endpoint.error);
  }

  #submit(verb: string, [stream = "", tick, hex = ""]: string[]): void {
    const id = Number(stream);
    const bytes = Buffer.from(hex, "hex");
    if (verb === "send") this.endpoint.send(id, bytes, Number(tick));
    else if (verb === "publish") this.endpoint.publish(id, Number(tick), bytes);
    else if (this.#vector.setting("redundant").flat().includes(stream))
      this.endpoint.sendInput(id, Number(tick), bytes);
    else this.endpoint.post(id, Number(tick), bytes);
  }

  #takeMessages(): void {
    for (let received = this.endpoint.receive(); received; received = this.endpoint.receive()) {
      if (!(received instanceof TickdeltaError)) this.#printMessage(received);
      else if (received.code !== "peer-restarted") break;
    }
  }

  #takePackets(now: number): void {
    const replies = new Set<string>();
    for (let packet = this.endpoint.nextPacket(now); packet; packet = this.endpoint.nextPacket(now)) {
      const bytes = Buffer.from(packet.bytes);
      if (this.#vector.version === 2) this.#print(`out ${packet.lane} ${bytes.toString("hex")}`);
      else for (const reply of repliesIn(bytes)) replies.add(reply.toString("hex"));
    }
    for (const reply of [...replies].sort()) this.#print(`reply ${reply}`);
  }

  #printMessage({ stream, tick, bytes, late, delivery }: Message): void {
    const hash = createHash("sha256").update(bytes).digest("hex").slice(0, 8);
    this.#print(`message ${stream} ${late ? "late" : delivery} ${tick} ${bytes.length} ${hash}`);
    this.#trackers.get(stream)?.update(bytes);
  }

  #printError(error: TickdeltaError | undefined): void {
    if (!error || this.#ended) return;
    this.#print(`error ${error.code.replaceAll("-", "")}`);
    this.#ended = error.code === this.endpoint.error?.code;
  }

  #print(result: string): void {
    this.transcript.push(`\t${result}`);
  }
}
