using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>The messages that wait for the game. They outlive their session.</summary>
    internal sealed class Inbox
    {
        readonly Limits limits;
        readonly Stats stats;
        readonly Pool pool;
        readonly Ring<Entry> queue = new Ring<Entry>();

        // For each Latest stream with a snapshot in the queue, how many entries came before that one.
        readonly Dictionary<ushort, long> newest = new Dictionary<ushort, long>();
        readonly long[] costs = new long[3];
        long dequeued, sessionStart;
        Slice lentToGame;

        public Inbox(Limits limits, Stats stats)
        {
            this.limits = limits;
            this.stats = stats;
            pool = new Pool(limits.Memory / 4);
        }

        public long Memory => pool.Lent;

        /// <summary>How many Every messages of this session were installed.</summary>
        public long Arrived { get; private set; }

        /// <summary>How many of those the game has taken.</summary>
        public long Taken { get; private set; }

        public void StartSession()
        {
            sessionStart = dequeued + queue.Count;
            Arrived = Taken = costs[(int)Delivery.Every] = 0;
            newest.Clear();
        }

        public bool HasRoom(Delivery delivery, int length)
        {
            long cost = costs[(int)delivery];
            return delivery == Delivery.Latest || cost == 0 || cost + length + Pool.Overhead <= limits.QueueBytes;
        }

        /// <summary>Queues a copy of a message, whose length in the agreed schema was <paramref name="sentLength"/>.</summary>
        public void Add(Message message, int sentLength)
        {
            var entry = new Entry { Message = message.With(pool.Copy(Slice.Of(message.Bytes))) };
            if (message.Delivery != Delivery.Latest)
            {
                entry.Cost = sentLength + Pool.Overhead;
                costs[(int)message.Delivery] += entry.Cost;
                if (message.Delivery == Delivery.Every) Arrived++;
            }
            else if (newest.TryGetValue(message.Stream, out long position))
            {
                ref Entry old = ref queue.At((int)(position - dequeued));
                pool.Return(Slice.Of(old.Message.Bytes));
                old = entry;
                stats.Drop(DropReason.Superseded);
                return;
            }
            else
            {
                newest[message.Stream] = dequeued + queue.Count;
            }
            queue.Enqueue(entry);
        }

        public bool TryTake(out Message message)
        {
            pool.Return(lentToGame);
            lentToGame = default(Slice);
            message = default(Message);
            if (queue.Count == 0) return false;

            Entry entry = queue.Dequeue();
            message = entry.Message;
            lentToGame = Slice.Of(message.Bytes);
            bool ofThisSession = dequeued++ >= sessionStart;
            if (ofThisSession || message.Delivery == Delivery.Arrival) costs[(int)message.Delivery] -= entry.Cost;
            if (ofThisSession && message.Delivery == Delivery.Every) Taken++;
            if (ofThisSession && message.Delivery == Delivery.Latest) newest.Remove(message.Stream);
            return true;
        }

        struct Entry
        {
            public Message Message;
            public int Cost;
        }
    }
}
