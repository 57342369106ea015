/** The ways to blend two values, from the first at t = 0 to the second at 1. */
export const blend = {
  linear(from: number, to: number, t: number): number {
    return from === to ? from : from + (to - from) * t;
  },

  /** Takes the shorter way round, so the result may lie outside the first turn. */
  angle(from: number, to: number, t: number, turn: number): number {
    return from + (to - from - turn * Math.floor((to - from) / turn + 0.5)) * t;
  },

  /** Rounds, and never goes past either end. */
  integer(from: number, to: number, t: number): number {
    if (t >= 1) return to;
    if (!(t > 0)) return from;
    return from + Math.sign(to - from) * Math.round(Math.abs(to - from) * t);
  },

  integerBig(from: bigint, to: bigint, t: number): bigint {
    if (t >= 1) return to;
    return from + BigInt(blend.integer(0, Number(to - from), t));
  },

  /** Takes the shorter way, and normalizes the result. */
  quaternion(from: number[], to: number[], t: number): number[] {
    const dot = blend.each(from, to, (a, b) => a * b).reduce((sum, product) => sum + product);
    const parts = blend.each(from, to, (a, b) => blend.linear(a, dot < 0 ? -b : b, t));
    const length = Math.hypot(...parts) || 1;
    return parts.map((part) => part / length);
  },

  each<T>(from: T[], to: T[], blendOne: (from: T, to: T) => T): T[] {
    return from.map((value, i) => blendOne(value, to[i] ?? value));
  },
};

// Browsers and Node.js both have it, but declare it in different libraries.
declare const TextDecoder: new (label: string, options: { ignoreBOM: boolean }) => { decode(bytes: Uint8Array): string };

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
const secondsBefore1970 = 62135596800;

function check(holds: boolean, fault: string): void {
  if (!holds) throw new Error(`malformed snapshot: ${fault}`);
}

function laneWidth(bits: number): number {
  return bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
}

/** Reads a canonical snapshot, which may be any bytes. A body's lanes come from one position, and its blobs from another. */
export class SnapshotReader {
  type = -1;
  id = 0n;
  generation = 0;

  private readonly data: Uint8Array;
  private readonly view: DataView;
  private lane = 0;
  private at = 0;
  private end: number;

  constructor(data: Uint8Array) {
    this.data = data;
    this.view = new DataView(data.buffer, data.byteOffset, data.byteLength);
    this.end = data.length;
  }

  nextEntity(types: number): boolean {
    if (this.at === this.end) return false;
    const type = this.varint();
    const id = this.varintBig();
    const generation = this.varint();
    check(type < types && generation < 2 ** 32, "an entity's type or generation is out of range");
    check(type > this.type || (type === this.type && id > this.id), "an entity is out of order or given twice");
    this.type = type;
    this.id = id;
    this.generation = generation;
    return true;
  }

  /** Starts a body with that many bytes of lanes. */
  begin(laneBytes: number): void {
    this.lane = this.take(laneBytes);
  }

  /** Reads a status, and passes over the field if it is null or hidden. */
  has(optional: boolean, restricted: boolean, laneBytes: number, blobs: number): boolean {
    const status = this.unsigned(2);
    if (status === (optional ? 1 : 0)) return true;
    check(status === 0 || (status === 2 && restricted), "a status is not valid");
    for (let i = 0; i < laneBytes; i++) check(this.unsigned(8) === 0, "a null or hidden field holds a value");
    for (let i = 0; i < blobs; i++) check(this.varint() === 0, "a null or hidden field holds a value");
    return false;
  }

  /** Reads up to 53 bits. */
  unsigned(bits: number, width: number = laneWidth(bits)): number {
    const start = this.takeLane(width);
    let value = 0;
    for (let i = width - 1; i >= 0; i--) value = value * 256 + this.view.getUint8(start + i);
    check(value < 2 ** bits, "a value is out of range");
    return value;
  }

  signed(bits: number): number {
    const value = this.unsigned(bits);
    return value < 2 ** (bits - 1) ? value : value - 2 ** bits;
  }

  unsignedBig(bits: number): bigint {
    if (bits <= 32) return BigInt(this.unsigned(bits));
    const value = this.view.getBigUint64(this.takeLane(8), true);
    check(value === BigInt.asUintN(bits, value), "a value is out of range");
    return value;
  }

  signedBig(bits: number): bigint {
    return BigInt.asIntN(bits, this.unsignedBig(bits));
  }

  float32(): number {
    return this.view.getFloat32(this.takeLane(4), true);
  }

  float64(): number {
    return this.view.getFloat64(this.takeLane(8), true);
  }

  quantized(bits: number, low: number, high: number, step: number, min: number, max: number): number {
    const steps = this.signed(bits) + Math.min(Math.max(0, low), high);
    check(steps >= low && steps <= high, "a value is out of range");
    return Math.min(Math.max(steps * step, min), max);
  }

  angle(bits: number, turn: number): number {
    return (this.unsigned(bits) / 2 ** bits) * turn;
  }

  quaternion(bits: number): number[] {
    const parts = [0, 0, 0, 0];
    const largest = (this.unsigned(2, laneWidth(bits)) + 3) % 4;
    const scale = (2 ** (bits - 1) - 1) * Math.SQRT2;
    let rest = 1;
    for (let i = 1; i < 4; i++) {
      const part = this.signed(bits) / scale;
      parts[(largest + i) % 4] = part;
      rest -= part * part;
    }
    parts[largest] = Math.sqrt(Math.max(rest, 0));
    return parts;
  }

  time(unit: number): Date {
    const nanoseconds = Number(this.unsignedBig(64)) * unit;
    const seconds = Number(this.signedBig(64)) - secondsBefore1970;
    check(nanoseconds < 1e9, "a value is out of range");
    return new Date(seconds * 1000 + Math.floor(nanoseconds / 1e6));
  }

  /** Returns milliseconds. */
  duration(bits: number, unit: number): number {
    const nanoseconds = this.signedBig(bits) * BigInt(unit);
    check(nanoseconds === BigInt.asIntN(64, nanoseconds), "a value is out of range");
    return Number(nanoseconds) / 1e6;
  }

  string(): string {
    return utf8.decode(this.blob());
  }

  bytes(): Uint8Array {
    return new Uint8Array(this.blob());
  }

  array<T>(length: number, read: () => T): T[] {
    const values: T[] = [];
    while (values.length < length) values.push(read());
    return values;
  }

  list<T>(laneBytes: number, read: () => T): T[] {
    const items: T[] = [];
    this.eachRow(laneBytes, () => {
      items.push(read());
    });
    return items;
  }

  /** Reads a map. Its key is a string if it has no bits. */
  map<K, T>(laneBytes: number, keyBits: number, readKey: () => K, read: () => T): Map<K, T> {
    const entries = new Map<K, T>();
    let previous: K | undefined;
    let previousStart = 0;
    this.eachRow(laneBytes, () => {
      const start = this.at;
      const key = readKey();
      if (previous !== undefined) {
        check(keyBits > 0 ? (previous as K) < key : this.precedes(previousStart, start), "a key is out of order or given twice");
      }
      previous = key;
      previousStart = start;
      entries.set(key, read());
    });
    return entries;
  }

  /** Compares two blobs that have been read, the second of them just now. */
  private precedes(firstStart: number, secondStart: number): boolean {
    this.at = firstStart;
    const first = this.blob();
    this.at = secondStart;
    const second = this.blob();
    const i = second.findIndex((byte, index) => byte !== first[index]);
    return i >= 0 && (first[i] ?? -1) < (second[i] ?? -1);
  }

  private eachRow(laneBytes: number, read: () => void): void {
    const { lane, end } = this;
    const start = this.take(this.varint());
    this.end = this.at;
    this.at = start;
    while (this.at < this.end) {
      this.begin(laneBytes);
      read();
    }
    this.lane = lane;
    this.end = end;
  }

  private blob(): Uint8Array {
    const start = this.take(this.varint());
    return this.data.subarray(start, this.at);
  }

  /** Rounds a number of more than 53 bits, which is too large for anything but an id. */
  private varint(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const next = this.view.getUint8(this.take(1));
      check((shift === 0 || next !== 0) && (shift < 63 || next === 1), "a number is badly written");
      value += (next & 0x7f) * 2 ** shift;
      if (next < 0x80) return value;
    }
  }

  private varintBig(): bigint {
    const start = this.at;
    const rounded = this.varint();
    if (Number.isSafeInteger(rounded)) return BigInt(rounded);
    return this.data.subarray(start, this.at).reduceRight((value, byte) => (value << 7n) | BigInt(byte & 0x7f), 0n);
  }

  private takeLane(width: number): number {
    this.lane += width;
    return this.lane - width;
  }

  /** Passes over bytes, and returns the index of the first. */
  private take(count: number): number {
    check(count <= this.end - this.at, "it is cut short");
    this.at += count;
    return this.at - count;
  }
}
