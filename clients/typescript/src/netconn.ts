import type { Lender } from "./lender.js";
import { EMPTY, Native, OK } from "./native.js";
import type { Lanes, ModuleOptions } from "./types.js";

const MEMORY = 4 << 20;
const MAX_WRITE = 1 << 20;
/** What is read at once. It has its own part of the scratch space, so that a game may write while it reads. */
const READ_SIZE = 64 << 10;

/** Gets a write of the server's game, or a packet for `Endpoint.handle`. The bytes are lent until it returns. */
type Visit = (bytes: Uint8Array, isPacket: boolean) => void;

/** The client's side of package netconn, which compresses a game's own byte stream. It owns no socket. */
export class Netconn {
  /** The lanes of an Endpoint whose packets go through `writePacket`. */
  static readonly lanes: Lanes = { reliable: 16384, unreliable: 0 };
  readonly #native: Native;
  readonly #item: Lender;

  static async create(options: ModuleOptions = {}): Promise<Netconn> {
    const layout = { scratch: READ_SIZE + MAX_WRITE, block: MEMORY, lent: MEMORY };
    const conn = new Netconn(await Native.create(layout, options));
    conn.#check(conn.#native.call.netconnInit(conn.#native.block, MEMORY));
    return conn;
  }

  private constructor(native: Native) {
    this.#native = native;
    this.#item = native.newLender(MEMORY);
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
    const bytes = this.#native.copy(0);
    this.#native.call.netconnSent(bytes.length);
    return bytes;
  }

  /** Calls visit with all that these bytes of the socket complete. An error ends the connection. */
  read(received: Uint8Array, visit: Visit): void {
    for (let at = 0; at < received.length; at += READ_SIZE) {
      const piece = received.length > READ_SIZE ? received.subarray(at, at + READ_SIZE) : received;
      this.#visitItems(this.#native.put(piece), piece.length, visit);
    }
  }

  /** Calls visit with what was held back, once the socket has ended. */
  end(visit: Visit): void {
    this.#visitItems(0, 0, visit);
  }

  #visitItems(address: number, size: number, visit: Visit): void {
    const native = this.#native;
    for (let left = size; ; ) {
      const status = native.call.netconnRead(address + size - left, left);
      if (status === EMPTY) return;
      this.#check(status);
      left = native.result(3);
      visit(native.lend(0, this.#item), native.result(2) !== 0);
    }
  }

  #check(status: number): void {
    if (status !== OK) throw this.#native.error(status);
  }
}
