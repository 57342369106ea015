// Packets on a byte stream. docs/spec/framing.md has the format.

import { TickdeltaError } from "./errors.js";
import { MAX_PACKET } from "./setup.js";

const SHORT_MARK = 0xfe000001;
const MAX_HEAD = 4;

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
  /** The packet that the last chunk ended in. */
  #partial: Uint8Array | undefined;
  #filled = 0;

  /** Gives the packets that this chunk completes. An empty one is the goodbye. A bad length throws. */
  *read(chunk: Uint8Array): Generator<Uint8Array> {
    let at = 0;
    while (at < chunk.length) {
      if (this.#partial) {
        const packet = this.#partial;
        const piece = chunk.subarray(at, at + packet.length - this.#filled);
        packet.set(piece, this.#filled);
        this.#filled += piece.length;
        at += piece.length;
        if (this.#filled < packet.length) return;
        this.#partial = undefined;
        yield packet;
        continue;
      }
      const length = this.#takeHeadByte(chunk[at++] as number);
      if (length === undefined) continue;
      if (at + length <= chunk.length) {
        yield chunk.subarray(at, at + length);
        at += length;
      } else {
        this.#partial = new Uint8Array(length);
        this.#filled = 0;
      }
    }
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
