import { TickdeltaError, whole } from "./errors.js";
import { Native, OK } from "./native.js";
import type { Codec, Options } from "./types.js";

/** In the order of their bits in the C client. */
const codecs: readonly Codec[] = ["learned", "protobuf", "fields", "mask", "vcdiff", "raw"];

/** In the order of the arguments of setLimits. */
const limitNames = [
  "snapshot",
  "incoming",
  "streams",
  "pendingRecords",
  "waitingDeltas",
  "waitingBytes",
  "queueBytes",
  "errors",
  "waitingAge",
  "errorWindow",
  "silence",
  "stall",
] as const;

/** The largest message of any adapter. */
export const MAX_PACKET = 2 << 20;
export const MAX_STREAM = 0xffff;
const DEFAULT_MEMORY = 32 << 20;
const MAX_MEMORY = 1 << 30;
const NO_SCHEMA = new Uint8Array(0);

function codecBits(names: readonly Codec[] = []): number {
  let bits = 0;
  for (const name of names) {
    if (!codecs.includes(name)) throw new TickdeltaError("config", `no codec is called ${name}, want one of ${codecs}`);
    bits |= 1 << codecs.indexOf(name);
  }
  return bits;
}

/** Makes an instance of the module, and a C client in it. */
export async function setUp(options: Options, shortFrames: boolean): Promise<Native> {
  const { limits = {}, session = false, schema = NO_SCHEMA } = options;
  const memory = whole("limits.memory", limits.memory ?? DEFAULT_MEMORY, MAX_MEMORY);
  // One half of the scratch space holds a packet or a message, and the other the two states of a walk over changes.
  const scratch = 2 * Math.max(MAX_PACKET, 2 * whole("limits.snapshot", limits.snapshot ?? 0, memory));
  const native = await Native.create(scratch, memory, options);

  native.call.setLimits(...limitNames.map((name) => whole(`limits.${name}`, limits[name] ?? 0, 2 ** 31 - 1)));

  let used = schema.length;
  for (const [key, stream] of Object.entries(options.streams ?? {})) {
    const { schema = NO_SCHEMA, interpolate = false, tickRate = 0 } = stream;
    const id = whole("a key of streams", Number(key), MAX_STREAM);
    const address = native.put(schema, used);
    used += schema.length;
    const added = native.call.addStream(id, codecBits(stream.codecs), address, schema.length, interpolate, tickRate);
    if (!added) throw new TickdeltaError("config", "more than 256 streams have options of their own");
  }

  const offered = codecBits(options.codecs);
  const status = native.call.init(
    native.block,
    memory,
    offered,
    native.put(schema),
    schema.length,
    session,
    shortFrames,
  );
  if (status !== OK) throw native.error(status);
  return native;
}
