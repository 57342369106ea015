import { EMPTY, Native, type NativeOptions, OK } from "./native.js";
import type { Lanes } from "./types.js";

const MEMORY = 4 << 20;
const MAX_WRITE = 1 << 20;
/** What is read at once. It has its own part of the scratch space, so that a game may write while it reads. */
const READ_SIZE = 64 << 10;

/** Its bytes are lent until the next item is taken. */
export interface NetconnItem {
  /** It is for `Endpoint.handle`. Otherwise it is a write of the server's game. */
  readonly isPacket: boolean;
  readonly bytes: Uint8Array;
}

/** The client's side of package netconn, which compresses a game's own byte stream. It owns no socket. */
export class Netconn {
  /** The lanes of an Endpoint whose packets go through `writePacket`. */
  static readonly lanes: Lanes = { reliable: 16384, unreliable: 0 };
  readonly #native: Native;

  static async create(options: NativeOptions = {}): Promise<Netconn> {
    const conn = new Netconn(await Native.create(READ_SIZE + MAX_WRITE, MEMORY, options));
    conn.#check(conn.#native.call.netconnInit(conn.#native.block, MEMORY));
    return conn;
  }

  private constructor(native: Native) {
    this.#native = native;
  }

  /** Queues one write of the game. It throws "queue-full", and takes nothing, if `output` is long overdue. */
  write(data: Uint8Array): void {
    this.#check(this.#native.call.netconnWrite(this.#native.put(data, READ_SIZE), data.length));
  }

  writePacket(packet: Uint8Array): void {
    this.#check(this.#native.call.netconnWritePacket(this.#native.put(packet, READ_SIZE), packet.length));
  }

  /** Returns what is to be written to the socket, which may be nothing. Call it at the start, and after writes and reads. */
  output(): Uint8Array<ArrayBuffer> {
    this.#native.call.netconnOutput();
    const bytes = this.#native.view(0).slice();
    this.#native.call.netconnSent(bytes.length);
    return bytes;
  }

  /** Gives the items that these bytes of the socket complete. Take them all. An error ends the connection. */
  *read(received: Uint8Array): Generator<NetconnItem> {
    for (let at = 0; at < received.length; at += READ_SIZE) {
      const piece = received.subarray(at, at + READ_SIZE);
      yield* this.#items(this.#native.put(piece), piece.length);
    }
  }

  /** Gives what was held back, once the socket has ended. */
  end(): Generator<NetconnItem> {
    return this.#items(0, 0);
  }

  *#items(address: number, size: number): Generator<NetconnItem> {
    const native = this.#native;
    for (let left = size; ; ) {
      const status = native.call.netconnRead(address + size - left, left);
      if (status === EMPTY) return;
      this.#check(status);
      left = native.result(3);
      yield { bytes: native.view(0), isPacket: native.result(2) !== 0 };
    }
  }

  #check(status: number): void {
    if (status !== OK) throw this.#native.error(status);
  }
}
