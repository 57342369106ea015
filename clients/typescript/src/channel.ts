import type { Lane, Lanes } from "./types.js";

/** An open link to the server that carries whole packets. */
export interface Channel {
  /** Such as "websocket", for `Client.transport`. */
  readonly name: string;
  readonly lanes: Lanes;
  /** It neither throws nor keeps the bytes. A failure goes to `Receiver.ended`. */
  send(lane: Lane, packet: Uint8Array<ArrayBuffer>): void;
  /** Closes the link, after what has been sent. It may be called more than once. */
  close(): void;
}

/** Where a channel reports. */
export interface Receiver {
  /** It keeps none of the bytes. */
  packet(bytes: Uint8Array, lane: Lane): void;
  ended(cause: unknown): void;
}

/** Opens a channel. It rejects, and leaves nothing open, if the signal aborts before that. */
export type Dialer = (receiver: Receiver, signal: AbortSignal) => Promise<Channel>;

/** A channel that has this many bytes waiting for its socket counts as broken. */
export const MAX_BACKLOG = 8 << 20;

/** The largest packet that a client sends on a reliable lane. Longer messages go in pieces. */
export const RELIABLE_PACKET = 64 << 10;
