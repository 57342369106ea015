// Packets on a byte stream. docs/spec/framing.md has the format.

import { TickdeltaError } from "./errors.js";
import { Lender } from "./lender.js";
import { MAX_PACKET } from "./setup.js";

const SHORT_MARK = 0xfe000001;
const MAX_HEAD = 4;
const FIRST_BUFFER = 4096;

/** What a stream starts with, so that `shortFrame` may follow. */
export function shortMark(): Uint8Array<ArrayBuffer> {
  return Uint8Array.of(0xfe, 0, 0, 1);
}

/** Returns the packet behind its length in the short form. An empty packet is the goodbye. */
export function shortFrame(packet: Uint8Array): Uint8Array<ArrayBuffer> {
  const frame = new Uint8Array(MAX_HEAD + packet.length);
  let head = 0;
  let rest = packet.length;
  for (; rest >= 0x80; rest >>>= 7) frame[head++] = rest | 0x80;
  frame[head++] = rest;
  frame.set(packet, head);
  return frame.subarray(0, head + packet.length);
}

/** Cuts a byte stream into packets, with lengths of either form. */
export class FrameReader {
  #short = false;
  #headBytes = 0;
  #length = 0;
  #buffer = new Lender(new Uint8Array(FIRST_BUFFER));
  /** The packet whose length has been read, and whose bytes are still coming. */
  #packet: Uint8Array | undefined;
  #filled = 0;

  /**
   * Calls visit with each packet that this chunk completes, and lends it the bytes until it returns.
   * An empty packet is the goodbye. A bad length throws.
   */
  read(chunk: Uint8Array, visit: (packet: Uint8Array) => void): void {
    for (let at = 0; at < chunk.length; ) {
      const packet = this.#packet ?? this.#begin(this.#takeHeadByte(chunk[at++] as number));
      if (!packet) continue;
      // Copying with `set` would need a new view of the chunk.
      let filled = this.#filled;
      while (filled < packet.length && at < chunk.length) packet[filled++] = chunk[at++] as number;
      this.#filled = filled;
      if (filled < packet.length) return;
      this.#packet = undefined;
      visit(packet);
    }
  }

  #begin(length: number | undefined): Uint8Array | undefined {
    if (length === undefined) return undefined;
    if (length > this.#buffer.space.length) this.#buffer = new Lender(new Uint8Array(Math.min(2 * length, MAX_PACKET)));
    this.#packet = this.#buffer.first(length);
    this.#filled = 0;
    return this.#packet;
  }

  /** Returns a packet's length once it is whole. */
  #takeHeadByte(byte: number): number | undefined {
    const index = this.#headBytes++;
    const length = this.#short ? this.#length + (byte & 0x7f) * 128 ** index : this.#length * 256 + byte;
    const last = this.#short ? byte < 0x80 : this.#headBytes === MAX_HEAD;
    if (this.#short && (last ? byte === 0 && index > 0 : this.#headBytes === MAX_HEAD)) {
      throw new TickdeltaError("malformed", "a frame's length takes more bytes than it needs");
    }
    this.#length = last ? 0 : length;
    if (!last) return undefined;
    this.#headBytes = 0;
    if (length === SHORT_MARK) {
      this.#short = true;
      return undefined;
    }
    if (length > MAX_PACKET) throw new TickdeltaError("too-large", `a frame has ${length} bytes`);
    return length;
  }
}
