import { TickdeltaError, whole } from "./errors.js";
import { Native, NOTHING, OK } from "./native.js";
import type { Codec, EndpointOptions } from "./types.js";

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
  "pendingAge",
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
/** The C client's default for limits.snapshot is at most this. */
const DEFAULT_SNAPSHOT = 1 << 20;

function codecBits(names: readonly Codec[] = []): number {
  let bits = 0;
  for (const name of names) {
    if (!codecs.includes(name)) throw new TickdeltaError("config", `no codec is called ${name}, want one of ${codecs}`);
    bits |= 1 << codecs.indexOf(name);
  }
  return bits;
}

export interface Setup {
  native: Native;
  /** The size of the largest message or packet. Native has room to lend one of each. */
  largest: number;
  /** The size of the largest state. Native has room to lend two for each interpolated stream. */
  largestState: number;
  interpolated: number[];
}

/** Makes an instance of the module, and a C client in it. */
export async function setUp(options: EndpointOptions): Promise<Setup> {
  const { limits = {}, session = false, shortFrames = false, schema = NOTHING } = options;
  const streams = Object.entries(options.streams ?? {});
  const interpolated = streams.filter(([, stream]) => stream.interpolate).map(([key]) => Number(key));
  const memory = whole("limits.memory", limits.memory ?? DEFAULT_MEMORY, MAX_MEMORY);
  const largestState = whole("limits.snapshot", limits.snapshot ?? 0, memory) || DEFAULT_SNAPSHOT;
  const largest = Math.max(MAX_PACKET, largestState);
  const lent = 2 * largest + 2 * largestState * interpolated.length;
  const native = await Native.create({ scratch: largest, block: memory, lent }, options);

  native.call.setLimits(...limitNames.map((name) => whole(`limits.${name}`, limits[name] ?? 0, 2 ** 31 - 1)));

  let used = schema.length;
  for (const [key, stream] of streams) {
    const { schema = NOTHING, interpolate = false, tickRate = 0 } = stream;
    const id = whole("a key of streams", Number(key), MAX_STREAM);
    if (!(tickRate >= 0 && Number.isFinite(tickRate))) {
      throw new TickdeltaError("config", `the tickRate of stream ${id} is ${tickRate}, want ticks in a second`);
    }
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
  return { native, largest, largestState, interpolated };
}
