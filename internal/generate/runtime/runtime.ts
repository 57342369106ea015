/** Reads a snapshot into new objects, and keeps none of its bytes. Any other bytes throw an Error. */
export function readSnapshot(state: Uint8Array): Snapshot {
  const snapshot = newSnapshot();
  const reader = new SnapshotReader(state);
  while (reader.nextEntity(entityTypes.length)) {
    const type = entityTypes[reader.type] as EntityType;
    const entities: Map<bigint, Keyed> = snapshot[type.name];
    const entity = type.read(reader);
    entities.set(entity.entityId, entity);
  }
  return snapshot;
}

interface Keyed {
  entityId: bigint;
}

/** Both functions reuse `old` and what it holds, if it is given. */
interface EntityType {
  readonly name: keyof Snapshot;
  read(reader: SnapshotReader, old?: Keyed | null): Keyed;
  blend(from: Keyed, to: Keyed, at: Moment, old?: Keyed | null): Keyed;
}

/** The id is in two parts, since every operation on a bigint allocates. */
interface Key {
  readonly type: number;
  readonly idHigh: number;
  readonly idLow: number;
  readonly generation: number;
}

function precedes(a: Key, b: Key): boolean {
  if (a.type !== b.type) return a.type < b.type;
  return a.idHigh !== b.idHigh ? a.idHigh < b.idHigh : a.idLow < b.idLow;
}

/**
 * A point between two states, from the first at t = 0 to the second at 1. An engine allocates for each fraction that
 * is passed to a function or returned by one. So t travels in this object, and fields are worked out in line.
 */
class Moment {
  t = 0;

  at(t: number): Moment {
    this.t = t;
    return this;
  }

  /** Rounds, and never goes past either end. */
  integer(from: number, to: number): number {
    if (this.t >= 1) return to;
    if (!(this.t > 0)) return from;
    return from + Math.sign(to - from) * Math.round(Math.abs(to - from) * this.t);
  }

  integerBig(from: bigint, to: bigint): bigint {
    if (this.t >= 1 || from === to) return to;
    return from + BigInt(this.integer(0, Number(to - from)));
  }

  /** Takes the shorter way, and normalizes the result. */
  quaternion(from: number[], to: number[], old?: number[] | null): number[] {
    const parts = old ?? [0, 0, 0, 0];
    let dot = 0;
    let squares = 0;
    for (let i = 0; i < 4; i++) dot += (from[i] as number) * (to[i] as number);
    for (let i = 0; i < 4; i++) {
      const a = from[i] as number;
      const b = (to[i] as number) * (dot < 0 ? -1 : 1);
      const part = this.t === 0 || a === b ? a : a + (b - a) * this.t;
      parts[i] = part;
      squares += part * part;
    }
    const length = this.t === 0 ? 1 : Math.sqrt(squares) || 1;
    for (let i = 0; i < 4; i++) parts[i] = (parts[i] as number) / length;
    return parts;
  }
}

const atStart = new Moment();
const sharedMoment = new Moment();
const noEntities = new Uint8Array(0);

// Browsers and Node.js both have it, but declare it in different libraries.
declare const TextDecoder: new (label: string, options: { ignoreBOM: boolean }) => { decode(bytes: Uint8Array): string };

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
const secondsBefore1970 = 62135596800;
/** Four bytes of a varint, which every engine holds without allocating. */
const idLowBits = 28;

function check(holds: boolean, fault: string): void {
  if (!holds) throw new Error(`malformed snapshot: ${fault}`);
}

function laneWidth(bits: number): number {
  return bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
}

/** Reads a canonical snapshot, which may be any bytes. A body's lanes come from one position, and its blobs from another. */
class SnapshotReader implements Key {
  type = -1;
  idHigh = 0;
  idLow = 0;
  generation = 0;
  at = 0;
  readonly data: Uint8Array;
  readonly view: DataView;

  private lane = 0;
  private end: number;
  /** The lane and the end to go back to, for each list that is being read. */
  private readonly outer: number[] = [];
  private depth = 0;

  constructor(data: Uint8Array) {
    this.data = data;
    this.view = new DataView(data.buffer, data.byteOffset, data.byteLength);
    this.end = data.length;
  }

  /** Starts over, on a snapshot that fills this many bytes of the data. */
  restart(length: number): void {
    this.type = -1;
    this.at = 0;
    this.end = length;
    this.depth = 0;
  }

  id(): bigint {
    return (BigInt(this.idHigh) << BigInt(idLowBits)) | BigInt(this.idLow);
  }

  nextEntity(types: number): boolean {
    if (this.at === this.end) return false;
    const { type, idHigh, idLow } = this;
    this.type = this.varint();
    this.readId();
    this.generation = this.varint();
    check(this.type < types && this.generation < 2 ** 32, "an entity's type or generation is out of range");
    const idAscends = this.idHigh > idHigh || (this.idHigh === idHigh && this.idLow > idLow);
    check(this.type > type || (this.type === type && idAscends), "an entity is out of order or given twice");
    return true;
  }

  /** Passes over the next bytes if they equal those of another snapshot from start to end. */
  skipCopyOf(other: SnapshotReader, start: number, end: number): boolean {
    const distance = this.at - start;
    if (end + distance > this.end) return false;
    for (let i = start; i < end; i++) {
      if (other.data[i] !== this.data[i + distance]) return false;
    }
    this.at = end + distance;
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

  /** Reads a quantized value as a number of steps. */
  steps(bits: number, low: number, high: number): number {
    const steps = this.signed(bits) + Math.min(Math.max(0, low), high);
    check(steps >= low && steps <= high, "a value is out of range");
    return steps;
  }

  quaternion(bits: number, old?: number[] | null): number[] {
    const parts = old ?? [0, 0, 0, 0];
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

  /** Returns the old string if the bytes still spell it. */
  string(old?: string | null): string {
    const start = this.take(this.varint());
    return typeof old === "string" && this.spells(old, start) ? old : utf8.decode(this.data.subarray(start, this.at));
  }

  bytes(old?: Uint8Array | null): Uint8Array {
    const start = this.take(this.varint());
    const bytes = old?.length === this.at - start ? old : new Uint8Array(this.at - start);
    for (let i = 0; i < bytes.length; i++) bytes[i] = this.view.getUint8(start + i);
    return bytes;
  }

  array<T>(length: number, read: () => T): T[] {
    const values: T[] = [];
    while (values.length < length) values.push(read());
    return values;
  }

  /** Starts a row of a list or a map, counting from 0. After the last it returns false, and drops any further items. */
  nextRow(laneBytes: number, row: number, items?: unknown[]): boolean {
    if (row === 0) {
      const start = this.take(this.varint());
      this.outer[this.depth++] = this.lane;
      this.outer[this.depth++] = this.end;
      this.end = this.at;
      this.at = start;
    }
    if (this.at < this.end) {
      this.begin(laneBytes);
      return true;
    }
    this.end = this.outer[--this.depth] as number;
    this.lane = this.outer[--this.depth] as number;
    if (items && items.length > row) items.length = row;
    return false;
  }

  /** Reads a map. Its key is a string if it has no bits. */
  map<K, T>(laneBytes: number, keyBits: number, readKey: () => K, read: () => T): Map<K, T> {
    const entries = new Map<K, T>();
    let previous: K | undefined;
    let previousStart = 0;
    for (let row = 0; this.nextRow(laneBytes, row); row++) {
      const start = this.at;
      const key = readKey();
      if (previous !== undefined) {
        check(keyBits > 0 ? (previous as K) < key : this.ascend(previousStart, start), "a key is out of order or given twice");
      }
      previous = key;
      previousStart = start;
      entries.set(key, read());
    }
    return entries;
  }

  /** Compares two blobs that have been read, the second of them just now. */
  private ascend(firstStart: number, secondStart: number): boolean {
    this.at = firstStart;
    const first = this.blob();
    this.at = secondStart;
    const second = this.blob();
    const i = second.findIndex((byte, index) => byte !== first[index]);
    return i >= 0 && (first[i] ?? -1) < (second[i] ?? -1);
  }

  /** Compares a string with the UTF-8 from start up to the reader's position. */
  private spells(text: string, start: number): boolean {
    let at = start;
    for (let i = 0; i < text.length; i++) {
      const point = text.codePointAt(i) as number;
      const more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
      const lead = more === 0 ? 0 : (0xff80 >> more) & 0xff;
      if (this.data[at++] !== (lead | (point >> (6 * more)))) return false;
      for (let shift = 6 * (more - 1); shift >= 0; shift -= 6) {
        if (this.data[at++] !== (0x80 | ((point >> shift) & 0x3f))) return false;
      }
      if (more === 3) i++;
    }
    return at === this.at;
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

  private readId(): void {
    const start = this.at;
    this.varint();
    this.idLow = 0;
    this.idHigh = 0;
    for (let i = this.at - 1; i >= start; i--) {
      const digit = this.view.getUint8(i) & 0x7f;
      if (7 * (i - start) < idLowBits) this.idLow = this.idLow * 128 + digit;
      else this.idHigh = this.idHigh * 128 + digit;
    }
  }

  takeLane(width: number): number {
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
