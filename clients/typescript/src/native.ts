import { codes, TickdeltaError } from "./errors.js";
import { Lender } from "./lender.js";
import type { ModuleOptions } from "./types.js";

type Address = number;
type Status = number;
/** A C bool comes back as 0 or 1. */
type Flag = number;

export const OK = 0;
export const EMPTY = 1;

/** native/exports.c has the other side. */
interface Exports {
  __heap_base: WebAssembly.Global;
  results(): Address;
  detail(): Address;
  addStream(stream: number, codecs: number, schema: Address, size: number, interpolate: boolean, rate: number): Flag;
  setLimits(...limits: number[]): void;
  init(
    memory: Address,
    size: number,
    codecs: number,
    schema: Address,
    schemaSize: number,
    session: boolean,
    shortFrames: boolean,
  ): Status;
  attach(reliable: number, unreliable: number, now: number): Status;
  detach(now: number): void;
  close(reason: Address): void;
  state(): number;
  error(): Status;
  closeReason(): void;
  handle(packet: Address, size: number, now: number): Status;
  nextPacket(now: number): Flag;
  deadline(): number;
  receive(): Status;
  nextUndelivered(): Flag;
  send(stream: number, tick: number, data: Address, size: number): Status;
  publish(stream: number, tick: number, data: Address, size: number): Status;
  sendInput(stream: number, tick: number, data: Address, size: number): Status;
  post(stream: number, tick: number, data: Address, size: number): Status;
  sample(stream: number, now: number): Flag;
  serverTick(stream: number, now: number): number;
  roundTrip(): number;
  stats(): void;
  netconnInit(memory: Address, size: number): Status;
  netconnWrite(data: Address, size: number): Status;
  netconnWritePacket(data: Address, size: number): Status;
  netconnOutput(): void;
  netconnSent(size: number): void;
  netconnRead(data: Address, size: number): Status;
}

const PAGE = 1 << 16;
/** The module's stack and data. build.js links it to fit. */
const STATIC_BYTES = 1 << 20;
/** A higher address would come out of the module as a negative number. */
const MAX_ADDRESS = 2 ** 31 - 1;
const RESULTS = 17;
export const NOTHING = new Uint8Array(0);

let bundled: Promise<WebAssembly.Module> | undefined;

async function read(url: URL): Promise<BufferSource> {
  if (url.protocol === "file:") {
    // A name in a variable keeps bundlers from looking for the module.
    const name = "node:fs/promises";
    const files = await import(/* webpackIgnore: true */ /* @vite-ignore */ name);
    return files.readFile(url);
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.arrayBuffer();
}

async function compileBundled(): Promise<WebAssembly.Module> {
  const url = new URL("./tickdelta.wasm", import.meta.url);
  try {
    return await WebAssembly.compile(await read(url));
  } catch (cause) {
    bundled = undefined;
    throw new TickdeltaError("config", `cannot load ${url}: ${cause}`, { cause });
  }
}

function randomId(): bigint {
  return crypto.getRandomValues(new BigUint64Array(1))[0] || 1n;
}

/** How the memory behind the module's own data is divided, in bytes. */
export interface Layout {
  /** For bytes that a call reads. */
  scratch: number;
  /** For the C client's own memory. */
  block: number;
  /** For all lenders together. */
  lent: number;
}

/** One instance of the module. Its memory never grows, so views of it stay attached. */
export class Native {
  readonly call: Exports;
  readonly block: Address;
  readonly #scratch: Address;
  readonly #bytes: Uint8Array<ArrayBuffer>;
  readonly #results: Float64Array;
  #unlent: Address;

  static async create(layout: Layout, options: ModuleOptions): Promise<Native> {
    const size = STATIC_BYTES + layout.scratch + layout.block + layout.lent;
    if (size > MAX_ADDRESS) throw new TickdeltaError("config", `the limits and streams need ${size} bytes of memory`);
    if (!options.module) bundled ??= compileBundled();
    const module = options.module ?? ((await bundled) as WebAssembly.Module);
    const pages = Math.ceil(size / PAGE);
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    const instance = await WebAssembly.instantiate(module, { env: { memory, random: options.random ?? randomId } });
    return new Native(instance.exports as unknown as Exports, memory.buffer, layout);
  }

  private constructor(call: Exports, memory: ArrayBuffer, layout: Layout) {
    this.call = call;
    this.#results = new Float64Array(memory, call.results(), RESULTS);
    this.#scratch = call.__heap_base.value;
    this.block = this.#scratch + layout.scratch;
    this.#unlent = this.block + layout.block;
    this.#bytes = new Uint8Array(memory);
  }

  /** Copies bytes to the scratch space, at an offset, and returns their address. */
  put(bytes: Uint8Array, offset = 0): Address {
    if (!(bytes instanceof Uint8Array)) throw new TypeError("tickdelta: bytes must be a Uint8Array");
    const address = this.#scratch + offset;
    if (address + bytes.length > this.block) {
      throw new TickdeltaError("too-large", `${offset + bytes.length} bytes are more than the limits allow`);
    }
    this.#bytes.set(bytes, address);
    return address;
  }

  result(index: number): number {
    return this.#results[index] as number;
  }

  /** Takes this many bytes of the layout's `lent` for good. */
  newLender(size: number): Lender {
    this.#unlent += size;
    return new Lender(this.#bytes.subarray(this.#unlent - size, this.#unlent));
  }

  /** Lends a copy of the bytes whose address and size are the results at index and after it. */
  lend(index: number, lender: Lender): Uint8Array<ArrayBuffer> {
    const start = this.result(index) | 0;
    const size = this.result(index + 1) | 0;
    if (size > lender.space.length) throw new RangeError(`tickdelta: the module has let ${size} bytes pass its limits`);
    this.#bytes.copyWithin(lender.space.byteOffset, start, start + size);
    return lender.first(size);
  }

  /** Returns those bytes as a copy to keep. */
  copy(index: number): Uint8Array<ArrayBuffer> {
    return this.#bytes.slice(this.result(index), this.result(index) + this.result(index + 1));
  }

  /** Describes the status that the latest call has returned. */
  error(status: Status, reason = ""): TickdeltaError {
    const start = this.call.detail();
    const detail = start === 0 ? NOTHING : this.#bytes.subarray(start, this.#bytes.indexOf(0, start));
    return new TickdeltaError(codes[status] ?? "malformed", new TextDecoder().decode(detail), { reason });
  }
}
