using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>
    /// The entities of one type as objects of its generated class, with an event for each that is created, changed or removed.
    /// It makes an object for each of the first two; a <see cref="Tracker"/> makes none.
    /// </summary>
    /// <typeparam name="T">The generated class.</typeparam>
    public sealed class Entities<T> where T : class
    {
        readonly Dictionary<ulong, Item> items = new Dictionary<ulong, Item>();
        readonly Tracker earlier, later;
        readonly int typeIndex;
        readonly Func<ArraySegment<byte>, T> read;
        readonly Func<T, T, double, T, T> interpolate;

        /// <summary>For a class Player: <c>new Entities&lt;Player&gt;(schema, Player.TypeIndex, Player.Read, (a, b, t, into) => a.Interpolate(b, t, into))</c>.</summary>
        public Entities(Schema schema, int typeIndex, Func<ArraySegment<byte>, T> read, Func<T, T, double, T, T> interpolate = null)
        {
            earlier = new Tracker(schema);
            later = new Tracker(schema);
            if (typeIndex < 0 || typeIndex >= schema.Types.Count) throw new ArgumentOutOfRangeException(nameof(typeIndex));
            if (read == null) throw new ArgumentNullException(nameof(read));
            this.typeIndex = typeIndex;
            this.read = read;
            this.interpolate = interpolate;
        }

        /// <summary>An entity has appeared, or come back into view.</summary>
        public event Action<T> Created;

        /// <summary>An entity has changed from the first to the second.</summary>
        public event Action<T, T> Changed;

        /// <summary>An entity was destroyed, or has left the view. A new generation of an id is a removal and then a creation.</summary>
        public event Action<T> Removed;

        /// <summary><see cref="Draw"/> raises it for each entity, blended. The object is reused for the next frame.</summary>
        public event Action<T> Drawn;

        /// <summary>How many there are.</summary>
        public int Count => items.Count;

        /// <summary>Looks up an entity as the events have last shown it.</summary>
        public bool TryGet(ulong id, out T entity)
        {
            entity = items.TryGetValue(id, out Item item) ? item.Value : null;
            return entity != null;
        }

        /// <summary>Takes a state, and raises the events that lead to it.</summary>
        /// <exception cref="TickdeltaException">The bytes are no snapshot of the schema. Nothing has changed.</exception>
        public void Update(ArraySegment<byte> state)
        {
            foreach (Change change in earlier.Update(state))
            {
                if (change.Entity.TypeIndex == typeIndex) Apply(change);
            }
        }

        /// <summary>Takes the place of <see cref="Update"/> for a game that interpolates, so that the events keep time with what is drawn.</summary>
        public void Draw(PlayoutFrame frame)
        {
            if (!earlier.Holds(frame.Earlier) || !later.Holds(frame.Later))
            {
                later.Update(frame.Later);
                Update(frame.Earlier);
                foreach (KeyValuePair<ulong, Item> pair in items) pair.Value.Later = null;
                foreach (Change change in new Tracker.Changes(earlier.Snapshot, later.Snapshot))
                {
                    if (change.Kind == ChangeKind.Changed && change.Entity.TypeIndex == typeIndex) items[change.Entity.Id].Later = read(change.Entity.Bytes);
                }
            }
            foreach (KeyValuePair<ulong, Item> pair in items)
            {
                Item item = pair.Value;
                bool blends = interpolate != null && item.Later != null;
                if (blends) item.Blended = interpolate(item.Value, item.Later, frame.T, item.Blended);
                Drawn?.Invoke(blends ? item.Blended : item.Value);
            }
        }

        void Apply(Change change)
        {
            ulong id = change.Entity.Id;
            items.TryGetValue(id, out Item item);
            if (change.Kind == ChangeKind.Removed)
            {
                items.Remove(id);
                if (item != null) Removed?.Invoke(item.Value);
                return;
            }

            // An item is missing for a change only if a handler has thrown before its creation was reached.
            T old = item?.Value, value = read(change.Entity.Bytes);
            if (item == null) items.Add(id, item = new Item());
            item.Value = value;
            if (old == null) Created?.Invoke(value);
            else Changed?.Invoke(old, value);
        }

        sealed class Item
        {
            public T Value, Later, Blended;
        }
    }
}
