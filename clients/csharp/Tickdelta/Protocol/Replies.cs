namespace Tickdelta
{
    /// <summary>The control messages of a session that wait for a packet.</summary>
    internal sealed class Replies
    {
        // Room for an answer to each part of the largest snapshot. The peer repeats a question whose answer is dropped.
        const int MaxBytes = 64 << 10;

        readonly Direction direction;
        readonly Stats stats;
        readonly Writer body = new Writer(), queue = new Writer();
        readonly Ring<int> lengths = new Ring<int>(64);
        int taken;

        public Replies(Direction direction, Stats stats)
        {
            this.direction = direction;
            this.stats = stats;
        }

        public bool Any => lengths.Count > 0;

        public void WarmUp()
        {
            body.Reserve(128);
            queue.Reserve(1024);
        }

        /// <summary>Adds a number to the body of the next message.</summary>
        public Replies Var(long number)
        {
            body.Var(number);
            return this;
        }

        public Replies Bytes(Slice bytes)
        {
            body.Bytes(bytes);
            return this;
        }

        /// <summary>Queues the body built so far.</summary>
        public void As(Kind kind)
        {
            int start = queue.Length;
            if (start < MaxBytes)
            {
                direction.WriteControl(queue, kind, body.Written);
                lengths.Enqueue(queue.Length - start);
            }
            else
            {
                stats.Drop(DropReason.QueueFull);
            }
            body.Clear();
        }

        /// <summary>Moves as many messages as fit into a packet.</summary>
        public bool TryWrite(Writer packet, int packetSize)
        {
            while (Any && packet.Length + lengths.At(0) <= packetSize)
            {
                int length = lengths.Dequeue();
                packet.Bytes(queue.Written.Cut(taken, length));
                taken += length;
            }
            if (!Any)
            {
                queue.Clear();
                taken = 0;
            }
            return packet.Length > 0;
        }
    }
}
