using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>The messages that wait for the game. They outlive their session.</summary>
    internal sealed class Inbox
    {
        const int MostHeldOfAStream = 8;

        readonly Limits limits;
        readonly Stats stats;
        readonly Ring<Entry> queue = new Ring<Entry>(64);

        // The snapshots that wait for Every messages, oldest first.
        readonly List<Entry> held = new List<Entry>();

        // For each Latest stream with a snapshot in the queue, how many entries came before that one.
        readonly Dictionary<ushort, long> newest = new Dictionary<ushort, long>();
        readonly long[] costs = new long[3];
        long dequeued, sessionStart;
        Slice lentToGame;

        public Inbox(Limits limits, Stats stats)
        {
            this.limits = limits;
            this.stats = stats;
            Pool = new Pool(limits.Memory / 4);
        }

        public Pool Pool { get; }

        public long Memory => Pool.Lent;

        /// <summary>How many Every messages of this session were installed.</summary>
        public long Arrived { get; private set; }

        /// <summary>How many of those the game has taken.</summary>
        public long Taken { get; private set; }

        /// <summary>What those have cost.</summary>
        public long TakenCost { get; private set; }

        public void StartSession()
        {
            sessionStart = dequeued + queue.Count;
            Arrived = Taken = TakenCost = costs[(int)Delivery.Every] = 0;
            newest.Clear();
            while (held.Count > 0) DropHeld(0);
        }

        /// <summary>Drops what is held back of a stream, and keeps a later stream with its id from replacing what is queued.</summary>
        public void CloseStream(ushort stream)
        {
            newest.Remove(stream);
            DropHeldBefore(held.Count, stream);
        }

        /// <summary>
        /// Drops a held snapshot that is not its stream's newest, and returns whether there was any. Otherwise those snapshots
        /// could fill the memory that is needed by the messages they wait for.
        /// </summary>
        public bool TryShedHeld()
        {
            // The oldest goes last, because it is the first that the game can get.
            for (int i = held.Count - 2; i >= 0; i--)
            {
                if (!HasNewerHeld(i)) continue;
                DropHeld(i);
                return true;
            }
            return false;
        }

        public bool HasRoom(Delivery delivery, int length)
        {
            long cost = costs[(int)delivery];
            return delivery == Delivery.Latest || cost == 0 || cost + length + Pool.Overhead <= limits.QueueBytes;
        }

        /// <summary>
        /// Queues a copy of a message, whose length in the agreed schema was <paramref name="sentLength"/>. A Latest snapshot goes
        /// behind as many Every messages as its order says.
        /// </summary>
        public void Add(Message message, int sentLength, long order)
        {
            var entry = new Entry { Message = message.With(Pool.Copy(Slice.Of(message.Bytes))), Order = order };
            if (message.Delivery == Delivery.Latest)
            {
                Hold(entry);
            }
            else
            {
                entry.Cost = sentLength + Pool.Overhead;
                costs[(int)message.Delivery] += entry.Cost;
                queue.Enqueue(entry);
                if (message.Delivery == Delivery.Every) Arrived++;
            }
            Release();
        }

        public bool TryTake(out Message message)
        {
            Pool.Return(lentToGame);
            lentToGame = default(Slice);
            message = default(Message);
            for (; queue.Count > 0 && queue.At(0).IsVoid; dequeued++) queue.Dequeue();
            if (queue.Count == 0) return false;

            Entry entry = queue.Dequeue();
            message = entry.Message;
            lentToGame = Slice.Of(message.Bytes);
            if (newest.TryGetValue(message.Stream, out long position) && position == dequeued) newest.Remove(message.Stream);
            bool ofThisSession = dequeued >= sessionStart;
            dequeued++;
            if (ofThisSession || message.Delivery == Delivery.Arrival) costs[(int)message.Delivery] -= entry.Cost;
            if (ofThisSession && message.Delivery == Delivery.Every)
            {
                Taken++;
                TakenCost += entry.Cost;
            }
            return true;
        }

        void Hold(Entry entry)
        {
            int others = 0, last = -1;
            for (int i = 0; i < held.Count; i++)
            {
                if (held[i].Message.Stream != entry.Message.Stream) continue;
                others++;
                last = i;
            }

            // The oldest stay, so that the game gets states even while the reliable lane is always far behind.
            if (others >= MostHeldOfAStream) DropHeld(last);
            held.Add(entry);
        }

        bool HasNewerHeld(int index)
        {
            for (int i = index + 1; i < held.Count; i++)
            {
                if (held[i].Message.Stream == held[index].Message.Stream) return true;
            }
            return false;
        }

        void Release()
        {
            for (int i = held.Count - 1; i >= 0; i--)
            {
                Entry entry = held[i];
                if (entry.Order > Arrived) continue;
                held.RemoveAt(i);
                i -= DropHeldBefore(i, entry.Message.Stream);
                EnqueueLatest(entry);
            }
        }

        int DropHeldBefore(int end, ushort stream)
        {
            int before = held.Count;
            for (int i = end - 1; i >= 0; i--)
            {
                if (held[i].Message.Stream == stream) DropHeld(i);
            }
            return before - held.Count;
        }

        void DropHeld(int index)
        {
            Pool.Return(Slice.Of(held[index].Message.Bytes));
            held.RemoveAt(index);
            stats.Drop(DropReason.Superseded);
        }

        void EnqueueLatest(Entry entry)
        {
            if (newest.TryGetValue(entry.Message.Stream, out long position))
            {
                ref Entry old = ref queue.At((int)(position - dequeued));
                Pool.Return(Slice.Of(old.Message.Bytes));
                stats.Drop(DropReason.Superseded);
                if (entry.Order <= old.Follows)
                {
                    old.Message = entry.Message;
                    return;
                }
                old = new Entry { IsVoid = true };
            }
            entry.Follows = Arrived;
            newest[entry.Message.Stream] = dequeued + queue.Count;
            queue.Enqueue(entry);
        }

        struct Entry
        {
            public Message Message;
            public int Cost;

            /// <summary>How many Every messages a snapshot must follow, and how many its place in the queue does.</summary>
            public long Order, Follows;
            public bool IsVoid;
        }
    }
}
