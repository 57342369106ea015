using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>
    /// The entities of one type as objects of its generated class, with an event for each that is created, changed or removed.
    /// An entity keeps one object, which is updated in place. Once <see cref="Removed"/> has returned, a new entity may get that object.
    /// </summary>
    /// <remarks>If a handler throws, the next call raises the events that were still due.</remarks>
    /// <typeparam name="T">The generated class.</typeparam>
    public sealed class Entities<T> where T : class
    {
        readonly Stack<Item> spares = new Stack<Item>();
        readonly Tracker earlier, later;
        readonly Schema schema;
        readonly int typeIndex;
        readonly Func<ArraySegment<byte>, T, T> read;
        readonly Func<T, T, double, T, T> interpolate;
        Dictionary<ulong, Item> items = new Dictionary<ulong, Item>();
        Tracker.Changes due;

        // Whether each item's Later belongs to the two states that the trackers hold.
        bool isPaired;

        /// <summary>For a class Player: <c>new Entities&lt;Player&gt;(schema, Player.TypeIndex, Player.Read, (a, b, t, into) => a.Interpolate(b, t, into))</c>.</summary>
        /// <param name="schema">The schema of the states.</param>
        /// <param name="typeIndex">The index of the type in the schema.</param>
        /// <param name="read">Reads an entity's bytes into an object, or into a new one if it is given null, and returns the object.</param>
        /// <param name="interpolate">Blends two objects into a third in the same way. Without it, <see cref="Draw"/> shows the earlier state.</param>
        public Entities(Schema schema, int typeIndex, Func<ArraySegment<byte>, T, T> read, Func<T, T, double, T, T> interpolate = null)
        {
            earlier = new Tracker(schema);
            later = new Tracker(schema);
            if (typeIndex < 0 || typeIndex >= schema.Types.Count) throw new ArgumentOutOfRangeException(nameof(typeIndex));
            if (read == null) throw new ArgumentNullException(nameof(read));
            this.schema = schema;
            this.typeIndex = typeIndex;
            this.read = read;
            this.interpolate = interpolate;
        }

        /// <summary>An entity has appeared, or come back into view.</summary>
        public event Action<T> Created;

        /// <summary>An entity has changed. The first object holds its old values for the length of the call, and the second is its own.</summary>
        public event Action<T, T> Changed;

        /// <summary>An entity was destroyed, or has left the view. A new generation of an id is a removal and then a creation.</summary>
        public event Action<T> Removed;

        /// <summary><see cref="Draw"/> raises it for each entity, with blended values that last for the call.</summary>
        public event Action<T> Drawn;

        /// <summary>Looks up the object of an entity.</summary>
        public bool TryGet(ulong id, out T entity)
        {
            entity = items.TryGetValue(id, out Item item) ? item.Value : null;
            return entity != null;
        }

        /// <summary>Makes the buffers for states of up to a size, and the objects for so many entities at once, so that a match need not.</summary>
        public void WarmUp(int largestState, int mostEntities)
        {
            if (mostEntities < 0) throw new ArgumentOutOfRangeException(nameof(mostEntities));
            earlier.WarmUp(largestState);
            later.WarmUp(largestState);
            var roomy = new Dictionary<ulong, Item>(mostEntities);
            foreach (KeyValuePair<ulong, Item> pair in items) roomy.Add(pair.Key, pair.Value);
            items = roomy;

            var blank = new Writer();
            new Record { Type = typeIndex }.WriteKey(blank);
            blank.Bytes(schema.Layout.Types[typeIndex].DefaultBody);
            while (items.Count + spares.Count < mostEntities) spares.Push(Fill(new Item(), blank.Written.Segment));
        }

        /// <summary>Takes a state, and raises the events that lead to it.</summary>
        /// <exception cref="TickdeltaException">The bytes are no snapshot of the schema. Nothing has changed.</exception>
        public void Update(ArraySegment<byte> state)
        {
            RaiseDue();
            due = earlier.Update(state);
            isPaired = false;
            RaiseDue();
        }

        /// <summary>Takes the place of <see cref="Update"/> for a game that interpolates, so that the events keep time with what is drawn.</summary>
        public void Draw(PlayoutFrame frame)
        {
            if (!isPaired || !earlier.Holds(frame.Earlier) || !later.Holds(frame.Later))
            {
                isPaired = false;
                later.Update(frame.Later);
                Update(frame.Earlier);
                if (interpolate != null) ReadLater();
                isPaired = true;
            }
            foreach (KeyValuePair<ulong, Item> pair in items)
            {
                Item item = pair.Value;
                if (item.Blends) item.Blended = interpolate(item.Value, item.Other, frame.T, item.Blended);
                Drawn?.Invoke(item.Blends ? item.Blended : item.Value);
            }
        }

        void ReadLater()
        {
            foreach (KeyValuePair<ulong, Item> pair in items) pair.Value.Blends = false;
            foreach (Change change in new Tracker.Changes(earlier.Snapshot, later.Snapshot))
            {
                if (change.Kind != ChangeKind.Changed || change.Entity.TypeIndex != typeIndex) continue;
                Item item = items[change.Entity.Id];
                item.Other = read(change.Entity.Bytes, item.Other);
                item.Blends = true;
            }
        }

        void RaiseDue()
        {
            while (due.MoveNext())
            {
                if (due.Current.Entity.TypeIndex == typeIndex) Apply(due.Current);
            }
        }

        void Apply(Change change)
        {
            ulong id = change.Entity.Id;
            Item item = change.Kind != ChangeKind.Created ? items[id] : spares.Count > 0 ? spares.Pop() : new Item();
            switch (change.Kind)
            {
                case ChangeKind.Created:
                    items.Add(id, Fill(item, change.Entity.Bytes));
                    Created?.Invoke(item.Value);
                    break;
                case ChangeKind.Changed:
                    item.Value = read(change.Entity.Bytes, item.Value);
                    if (Changed != null) item.Other = read(change.Old.Bytes, item.Other);
                    Changed?.Invoke(item.Other, item.Value);
                    break;
                default:
                    items.Remove(id);
                    spares.Push(item);
                    Removed?.Invoke(item.Value);
                    break;
            }
        }

        /// <summary>Makes all objects of an entity at once, so that its first change allocates nothing.</summary>
        Item Fill(Item item, ArraySegment<byte> entity)
        {
            item.Value = read(entity, item.Value);
            item.Other = read(entity, item.Other);
            item.Blended = interpolate?.Invoke(item.Value, item.Other, 0, item.Blended);
            return item;
        }

        sealed class Item
        {
            // Other holds the old values during Changed, and otherwise the later ones if the entity blends.
            public T Value, Other, Blended;
            public bool Blends;
        }
    }
}
