/** Hears what becomes of the entities of one type. A new generation of an id is a removal and then a creation. */
export interface Listener<Entity> {
  created?(entity: Entity): void;
  /** `before` has the values before the change, and is lent until this returns. */
  changed?(entity: Entity, before: Entity): void;
  removed?(entity: Entity): void;
}

export type Listeners = { [Name in keyof Snapshot]?: Snapshot[Name] extends Map<bigint, infer Entity> ? Listener<Entity> : never };

/**
 * Follows the snapshots of one stream. Each entity is one object for as long as it lives, and is updated in place.
 * Its arrays and structs are reused too, so copy what must outlast the next update, and write to none of its fields.
 */
export class Tracker {
  readonly snapshot: Snapshot = newSnapshot();

  private readonly listeners: Listeners;
  private readonly earlier = new Follower();
  private readonly later = new Follower();
  private readonly moment = new Moment();
  private isUpdating = false;
  /** What the first listener to throw has thrown. */
  private failure: { thrown: unknown } | undefined;

  constructor(listeners: Listeners = {}) {
    this.listeners = listeners;
  }

  /** Moves to a snapshot, and then calls the listeners. Bytes that are no snapshot throw an Error, and change nothing. */
  update(state: Uint8Array): void {
    this.moveTo(state, noEntities, atStart);
  }

  /** Updates to a frame's earlier snapshot, and then blends each entity towards the later one. */
  interpolate(frame: { readonly earlier: Uint8Array; readonly later: Uint8Array; readonly t: number }): void {
    this.moment.t = frame.t;
    this.moveTo(frame.earlier, frame.later, this.moment);
  }

  private moveTo(earlier: Uint8Array, later: Uint8Array, moment: Moment): void {
    if (this.isUpdating) throw new Error("a listener may not update its own tracker");
    this.earlier.prepare(earlier);
    this.later.prepare(later);
    this.earlier.commit();
    this.later.commit();

    this.isUpdating = true;
    this.forEachChange(this.apply);
    this.forEachChange(this.report);
    this.isUpdating = false;
    this.blend(moment);

    const failure = this.failure;
    this.failure = undefined;
    if (failure) throw failure.thrown;
  }

  /** Goes through the latest update in the order of type and id. An entity that it has removed is not alive. */
  private forEachChange(visit: (this: Tracker, tracked: Tracked, isAlive: boolean) => void): void {
    const { current, other } = this.earlier;
    let old = 0;
    for (let i = 0; i <= current.count; i++) {
      const tracked = current.get(i);
      for (let gone = other.get(old); gone && !(tracked && precedes(tracked, gone)); gone = other.get(old)) {
        if (gone !== tracked) visit.call(this, gone, false);
        old++;
      }
      if (tracked?.differs) visit.call(this, tracked, true);
    }
  }

  private apply(tracked: Tracked, isAlive: boolean): void {
    const entities: Map<bigint, Keyed> = this.snapshot[tracked.entityType.name];
    const value = tracked.value as Keyed;
    if (!isAlive) {
      entities.delete(value.entityId);
      return;
    }
    const isNew = !tracked.shown;
    tracked.shown = tracked.entityType.blend(value, value, atStart, tracked.shown);
    if (isNew) entities.set(value.entityId, tracked.shown);
  }

  /** A listener that throws keeps no other from hearing its events. */
  private report(tracked: Tracked, isAlive: boolean): void {
    const listener: Listener<Keyed> | undefined = this.listeners[tracked.entityType.name];
    const entity = tracked.shown as Keyed;
    try {
      if (!isAlive) listener?.removed?.(entity);
      else if (tracked.spare) listener?.changed?.(entity, tracked.spare);
      else listener?.created?.(entity);
    } catch (thrown) {
      this.failure ??= { thrown };
    }
  }

  /** An entity that the later snapshot lacks stays where it is. */
  private blend(moment: Moment): void {
    const earlier = this.earlier.current;
    const later = this.later.current;
    let next = 0;
    for (let i = 0; i < earlier.count; i++) {
      const from = earlier.get(i) as Tracked;
      next = later.seek(from, next);
      const to = later.match(from, next);
      from.entityType.blend(from.value as Keyed, (to ?? from).value as Keyed, to ? moment : atStart, from.shown);
    }
  }
}

/** One entity that a Follower knows. */
class Tracked implements Key {
  readonly type: number;
  readonly idHigh: number;
  readonly idLow: number;
  readonly generation: number;
  readonly entityType: EntityType;
  /** Its values in the current snapshot. */
  value: Keyed | undefined = undefined;
  /** Where the next values are read to. After a commit it has those before, unless the entity is new. */
  spare: Keyed | undefined = undefined;
  /** The object that the game sees. */
  shown: Keyed | undefined = undefined;
  differs = true;

  constructor(key: Key) {
    this.type = key.type;
    this.idHigh = key.idHigh;
    this.idLow = key.idLow;
    this.generation = key.generation;
    this.entityType = entityTypes[key.type] as EntityType;
  }
}

/** A copy of one snapshot, and its entities in order. Its arrays never shrink, so that refilling them allocates nothing. */
class Roster {
  reader = new SnapshotReader(noEntities);
  count = 0;
  readonly starts: number[] = [];
  readonly ends: number[] = [];
  private readonly entities: Tracked[] = [];

  open(state: Uint8Array): SnapshotReader {
    if (state.length > this.reader.data.length) this.reader = new SnapshotReader(new Uint8Array(2 * state.length));
    this.reader.data.set(state);
    this.reader.restart(state.length);
    this.count = 0;
    return this.reader;
  }

  /** Adds an entity whose body the reader has just passed. */
  add(tracked: Tracked, start: number): void {
    this.entities[this.count] = tracked;
    this.starts[this.count] = start;
    this.ends[this.count] = this.reader.at;
    this.count++;
  }

  get(index: number): Tracked | undefined {
    return index < this.count ? this.entities[index] : undefined;
  }

  /** Returns the first index from start on whose entity does not come before the key. */
  seek(key: Key, start: number): number {
    let index = start;
    while (index < this.count && precedes(this.entities[index] as Tracked, key)) index++;
    return index;
  }

  /** Returns the entity at the index that seek gave, if it has this very key. */
  match(key: Key, index: number): Tracked | undefined {
    const tracked = this.get(index);
    return tracked && !precedes(key, tracked) && tracked.generation === key.generation ? tracked : undefined;
  }
}

/** Reads one snapshot after another, and of each only the entities whose bytes have changed. */
class Follower {
  current = new Roster();
  /** The prepared snapshot before a commit, and the one that it has replaced after. */
  other = new Roster();

  /** It may throw, and leaves the current snapshot as it is. */
  prepare(state: Uint8Array): void {
    const { current, other } = this;
    const reader = other.open(state);
    let index = 0;
    while (reader.nextEntity(entityTypes.length)) {
      const start = reader.at;
      index = current.seek(reader, index);
      const known = current.match(reader, index);
      const tracked = known ?? new Tracked(reader);
      tracked.differs = !known || !reader.skipCopyOf(current.reader, current.starts[index] as number, current.ends[index] as number);
      if (tracked.differs) tracked.spare = tracked.entityType.read(reader, tracked.spare);
      other.add(tracked, start);
    }
  }

  commit(): void {
    const prepared = this.other;
    this.other = this.current;
    this.current = prepared;
    for (let i = 0; i < prepared.count; i++) {
      const tracked = prepared.get(i) as Tracked;
      if (!tracked.differs) continue;
      const before = tracked.value;
      tracked.value = tracked.spare;
      tracked.spare = before;
    }
  }
}
