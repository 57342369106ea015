using System;

namespace Tickdelta
{
    /// <summary>What happened to an entity.</summary>
    public enum ChangeKind
    {
        /// <summary>It appeared, or came back into view.</summary>
        Created,
        /// <summary>One or more of its fields changed.</summary>
        Changed,
        /// <summary>It was destroyed, or left the view.</summary>
        Removed,
    }

    /// <summary>One difference between two snapshots. A new generation of an id is a removal and then a creation.</summary>
    public readonly struct Change
    {
        internal Change(ChangeKind kind, Entity entity, Entity old)
        {
            Kind = kind;
            Entity = entity;
            Old = old;
        }

        /// <summary>What happened.</summary>
        public ChangeKind Kind { get; }

        /// <summary>The entity as it is now, or as it last was if it was removed.</summary>
        public Entity Entity { get; }

        /// <summary>What a changed entity was before. Otherwise it is the same as <see cref="Entity"/>.</summary>
        public Entity Old { get; }
    }

    /// <summary>
    /// Says what changed since the state that it last saw, however many ticks, resyncs or reconnects lie between.
    /// One thread at a time may use it.
    /// </summary>
    public sealed class Tracker
    {
        readonly Schema schema;
        Writer current = new Writer(), before = new Writer();

        /// <summary>Makes a tracker that has seen an empty snapshot.</summary>
        public Tracker(Schema schema)
        {
            if (schema == null) throw new ArgumentNullException(nameof(schema));
            this.schema = schema;
        }

        /// <summary>The state last seen, valid until the next successful <see cref="Update"/>.</summary>
        public Snapshot Snapshot => new Snapshot(schema, current.Written);

        /// <summary>Makes the buffers for states of up to a size now, so that a match need not.</summary>
        public void WarmUp(int largestState)
        {
            if (largestState <= 0) throw new ArgumentOutOfRangeException(nameof(largestState));
            current.Reserve(largestState);
            before.Reserve(largestState);
        }

        internal bool Holds(ArraySegment<byte> state) => current.Written.SameAs(Slice.Of(state));

        /// <summary>Copies a state, and returns its changes by type and then by id, valid until the next successful call.</summary>
        /// <exception cref="TickdeltaException">The bytes are no snapshot of the schema. The tracker is as it was.</exception>
        public Changes Update(ArraySegment<byte> state)
        {
            schema.Read(state);
            Snapshot old = Snapshot;
            Writer next = before;
            next.Clear();
            next.Bytes(Slice.Of(state));
            before = current;
            current = next;
            return new Changes(old, Snapshot);
        }

        /// <summary>The result of <see cref="Update"/>, for foreach. Looping over it allocates nothing.</summary>
        public struct Changes
        {
            Snapshot.Enumerator old, now;
            bool hasOld, hasNow;

            internal Changes(Snapshot before, Snapshot after) : this()
            {
                old = before.GetEnumerator();
                now = after.GetEnumerator();
                hasOld = old.MoveNext();
                hasNow = now.MoveNext();
            }

            /// <summary>The change reached.</summary>
            public Change Current { get; private set; }

            /// <summary>Serves foreach.</summary>
            public Changes GetEnumerator() => this;

            /// <summary>Moves to the next change, if there is one.</summary>
            public bool MoveNext()
            {
                while (hasOld || hasNow)
                {
                    if (!hasOld || hasNow && now.Record.Precedes(old.Record))
                    {
                        Current = new Change(ChangeKind.Created, now.Current, now.Current);
                        hasNow = now.MoveNext();
                        return true;
                    }
                    if (!hasNow || old.Record.Precedes(now.Record) || old.Record.Generation != now.Record.Generation)
                    {
                        Current = new Change(ChangeKind.Removed, old.Current, old.Current);
                        hasOld = old.MoveNext();
                        return true;
                    }
                    bool changed = !old.Record.Body.SameAs(now.Record.Body);
                    if (changed) Current = new Change(ChangeKind.Changed, now.Current, old.Current);
                    hasOld = old.MoveNext();
                    hasNow = now.MoveNext();
                    if (changed) return true;
                }
                return false;
            }
        }
    }
}
