import type { NativeOptions } from "./native.js";

/** "fields" includes fields2. It and "mask" need a schema. */
export type Codec = "learned" | "protobuf" | "fields" | "mask" | "vcdiff" | "raw";

export type Lane = "reliable" | "unreliable";

/** The largest packet that each lane takes, at least 128 bytes, or 0 for a lane that the channel lacks. */
export type Lanes = Readonly<Record<Lane, number>>;

export type State = "detached" | "connecting" | "connected" | "ended";

/** Sizes are in bytes and times in milliseconds. docs/reference/limits.md explains each. */
export interface Limits {
  /** All that the client may hold: 32 MiB by default, and at least 1 MiB. */
  memory?: number;
  snapshot?: number;
  incoming?: number;
  streams?: number;
  pendingRecords?: number;
  waitingDeltas?: number;
  waitingBytes?: number;
  queueBytes?: number;
  errors?: number;
  waitingAge?: number;
  errorWindow?: number;
  /** For a session this is the longest break that it survives, and a minute by default. */
  silence?: number;
  stall?: number;
}

export interface Format {
  /** The codecs to offer. By default all but "raw", so that the server's choice holds. */
  codecs?: readonly Codec[];
  /** The `canonicalBytes` of the module that `tickdelta generate` writes. */
  schema?: Uint8Array;
}

export interface StreamOptions extends Format {
  /** Keep recent states for `sample`. */
  interpolate?: boolean;
  /** The server's ticks in a second. By default it is measured. */
  tickRate?: number;
}

export interface Options extends Format, NativeOptions {
  /** What single streams have of their own, by their number. */
  streams?: Readonly<Record<number, StreamOptions>>;
  limits?: Limits;
  /** The server is a session.Listener, which knows a player again on a new channel. */
  session?: boolean;
}

/** Its bytes are lent until the next message is taken. To keep them, call `slice`. */
export interface Message {
  readonly stream: number;
  readonly delivery: "latest" | "arrival" | "every";
  readonly tick: number;
  /** A later datagram of its stream overtook it. */
  readonly late: boolean;
  readonly bytes: Uint8Array;
  /** For "latest", the state that the game took before. Otherwise it is empty. */
  readonly previous: Uint8Array;
}

/** What became of one entity. A new generation of an id is a removal and then a creation. */
export interface Change {
  readonly kind: "created" | "changed" | "removed";
  /** The type's index in the schema. */
  readonly type: number;
  readonly id: bigint;
  readonly generation: number;
  /** A snapshot of this entity alone, for the generated `readSnapshot`. It is empty if the entity is new. */
  readonly before: Uint8Array;
  /** The same in the new state. It is empty if the entity is gone. */
  readonly after: Uint8Array;
  /** Reports whether the field with this index differs. Ask before the next change is taken. */
  fieldChanged(field: number): boolean;
}

/** Two states to blend. Their bytes are lent until the next packet or sample, so read them before any `await`. */
export interface Frame {
  readonly earlier: Uint8Array;
  readonly later: Uint8Array;
  readonly earlierTick: number;
  readonly laterTick: number;
  /** From 0 at the earlier state to 1 at the later. */
  readonly t: number;
  /** How many milliseconds this is behind the states as they arrive. */
  readonly delay: number;
  /** The next state is overdue, so both are the newest. */
  readonly starved: boolean;
}

/** Its bytes are lent until the next packet is taken. */
export interface Packet {
  readonly lane: Lane;
  readonly bytes: Uint8Array<ArrayBuffer>;
}

export interface Stats {
  receivedPackets: number;
  receivedBytes: number;
  sentPackets: number;
  sentBytes: number;
  /** Messages as the game gets them. */
  installed: number;
  installedBytes: number;
  /** Messages of the server that were refused. */
  errors: number;
  /** Messages that were stale, repeated, superseded or found no room. */
  dropped: number;
  resyncRequests: number;
  /** Times that `send` went back after a loss. */
  retries: number;
  /** Inputs and datagrams that were given up. */
  unsent: number;
  /** Calls of `sample`, and those of them that had no state to blend. */
  frames: number;
  starved: number;
  /** What counts against `queueBytes`. It is 0 once the server has taken all of `send`. */
  queuedBytes: number;
  peakMemory: number;
  /** It is 0 before the handshake. */
  wireVersion: number;
}
