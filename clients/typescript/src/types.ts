/** "fields" includes fields2. It and "mask" need a schema. */
export type Codec = "learned" | "protobuf" | "fields" | "mask" | "vcdiff" | "raw";

export type Lane = "reliable" | "unreliable";

/** The largest packet that each lane takes, at least 128 bytes, or 0 for a lane that the channel lacks. */
export type Lanes = Readonly<Record<Lane, number>>;

export type EndpointState = "detached" | "connecting" | "connected" | "ended";

/** Sizes are in bytes and times in milliseconds. The manual's page on limits explains each. */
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
  /** Here it bounds only the time that a datagram of `post` waits to leave. */
  pendingAge?: number;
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

export interface ModuleOptions {
  /** The compiled tickdelta.wasm, where it cannot be loaded from beside the package's scripts. */
  module?: WebAssembly.Module;
  /** Draws the ids that tell connections apart, for a replay. By default they come from `crypto`. */
  random?: () => bigint;
}

export interface ConnectionOptions extends Format, ModuleOptions {
  /** What single streams have of their own, by their number. */
  streams?: Readonly<Record<number, StreamOptions>>;
  limits?: Limits;
  /** The server is a session.Listener, which knows a player again on a new channel. */
  session?: boolean;
}

export interface EndpointOptions extends ConnectionOptions {
  /** The channel is a byte stream that a FrameReader reads, so the server may use the short form of a length. */
  shortFrames?: boolean;
}

/** The next message overwrites this object and its bytes. To keep it, copy its fields and call `bytes.slice()`. */
export interface Message {
  readonly stream: number;
  readonly delivery: "latest" | "arrival" | "every";
  readonly tick: number;
  /** A later datagram of its stream overtook it. */
  readonly late: boolean;
  readonly bytes: Uint8Array;
}

/** Two states to blend. The next sample of the same stream overwrites this object and its bytes. */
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

/** The next packet overwrites this object and its bytes. */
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
  /** States that were kept for `sample`, and given up to stay within its bounds. */
  undrawn: number;
  /** What counts against `queueBytes`. It is 0 once the server has taken all of `send`. */
  queuedBytes: number;
  peakMemory: number;
  /** It is 0 before the handshake. */
  wireVersion: number;
}
