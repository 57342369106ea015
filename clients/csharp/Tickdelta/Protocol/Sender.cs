using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Sends Every messages raw, holds each until the peer's game has taken it, and repeats what a channel lost.</summary>
    internal sealed class Sender
    {
        const byte Flags = SnapshotHeader.Always | SnapshotHeader.Full | SnapshotHeader.Raw | (byte)Delivery.Every;

        static readonly TimeSpan firstProbeGap = TimeSpan.FromMilliseconds(200), longestProbeGap = TimeSpan.FromMilliseconds(800);

        readonly Limits limits;
        readonly Stats stats;
        readonly Pool pool;
        readonly Ring<Entry> queue = new Ring<Entry>();
        readonly Dictionary<ushort, OutboundStream> streams = new Dictionary<ushort, OutboundStream>();
        readonly Writer snapshot = new Writer(), body = new Writer();

        // Orders: taken <= arrived <= everSent and arrived <= next <= everSent. The queue starts at taken.
        long taken, arrived, next, everSent;
        long costInFlight;

        // The part to send next, while Count is not 0.
        Part part;
        int partSize;

        // The first probe that has had no answer, and what had left before it.
        long probeStamp, sentBeforeProbe, lastStamp;
        TimeSpan probeAt, probeGap = firstProbeGap, progressAt;

        public Sender(Limits limits, Stats stats)
        {
            this.limits = limits;
            this.stats = stats;
            pool = new Pool(limits.QueueBytes);
        }

        public long Memory => pool.Lent;

        /// <summary>The messages that the peer's game has not taken.</summary>
        public int Untaken => queue.Count;

        public TimeSpan? Deadline(Terms terms) => part.Count != 0 || CanSend(terms) ? TimeSpan.MinValue : everSent > taken ? probeAt : (TimeSpan?)null;

        public bool IsStalled(TimeSpan now) => everSent > arrived && now - progressAt >= limits.Stall;

        /// <summary>Queues a message. The terms are null before the handshake.</summary>
        public void Add(ushort id, Slice message, Terms terms)
        {
            streams.TryGetValue(id, out OutboundStream stream);
            if (stream != null && stream.Broken) throw new TickdeltaException(ErrorCause.PeerRestarted, $"stream {id} may have lost messages; Reset reopens it");
            int largest = terms?.Snapshot ?? limits.Snapshot, most = terms?.Streams ?? limits.Streams;
            if (message.Length > largest) throw Reject(ErrorCause.TooLarge, $"a message of {message.Length} bytes is over the limit of {largest}");
            if (stream == null && streams.Count >= most) throw Reject(ErrorCause.TooManyStreams, $"stream {id} is over the limit of {most}");
            if (queue.Count > 0 && pool.Lent + Cost(message) > limits.QueueBytes) throw Reject(ErrorCause.Full, $"the queue holds {pool.Lent} of {limits.QueueBytes} bytes");
            if (stream == null) streams.Add(id, stream = new OutboundStream { Id = id });
            queue.Enqueue(new Entry { Stream = stream, Bytes = pool.Copy(message) });
        }

        public void Reset(ushort id)
        {
            if (streams.TryGetValue(id, out OutboundStream stream)) stream.Broken = false;
        }

        /// <summary>Checks what was queued before the handshake against the peer's limits, as it can be neither sent nor dropped.</summary>
        public void CheckQueued(Terms terms)
        {
            bool fits = streams.Count <= terms.Streams;
            for (int i = 0; i < queue.Count; i++) fits &= queue.At(i).Bytes.Length <= terms.Snapshot;
            if (!fits) throw new TickdeltaException(ErrorCause.Incompatible, $"the peer takes {terms.Streams} streams and {terms.Snapshot} bytes, and more is queued");
        }

        /// <summary>Forgets a session and its messages. It returns whether any stream was in use.</summary>
        public bool Abandon()
        {
            while (queue.Count > 0) pool.Return(queue.Dequeue().Bytes);
            taken = arrived = next = everSent = costInFlight = probeStamp = part.Count = 0;
            foreach (OutboundStream stream in streams.Values) stream.Broken = true;
            return streams.Count > 0;
        }

        public void Reattach(TimeSpan now)
        {
            part.Count = 0;
            probeStamp = 0;
            probeAt = progressAt = now;
            probeGap = firstProbeGap;
        }

        public void TakeReceipt(long newTaken, long newArrived, long stamp, TimeSpan now)
        {
            if (newArrived > everSent) throw TickdeltaException.Malformed("a receipt counts messages that were never sent");
            if (newArrived > arrived || newTaken > taken) NoteProgress(now);
            arrived = Math.Max(arrived, newArrived);
            next = Math.Max(next, arrived);
            for (; taken < newTaken; taken++)
            {
                Slice bytes = queue.Dequeue().Bytes;
                costInFlight -= Cost(bytes);
                pool.Return(bytes);
            }
            if (probeStamp == 0 || stamp < probeStamp) return;
            probeStamp = 0;
            if (arrived >= sentBeforeProbe) return;
            next = arrived;
            part.Count = 0;
        }

        /// <summary>Fills an empty packet for the reliable lane, if there is anything to send.</summary>
        public bool TryWrite(Writer packet, int packetSize, Session session, TimeSpan now)
        {
            while (part.Count == 0 && CanSend(session.Terms))
            {
                Entry entry = queue.At((int)(next - taken));
                bool fits = entry.Bytes.Length + Wire.MaxHeader <= packetSize - packet.Length;
                if (!fits && packet.Length > 0) return true;
                Lay(entry, session, now);
                if (fits)
                {
                    packet.Byte(Flags | SnapshotHeader.HasLength);
                    packet.Sized(snapshot.Written.From(1));
                }
                else
                {
                    partSize = packetSize - Wire.MaxHeader;
                    part = new Part { Stream = entry.Stream.Id, Target = entry.Stream.Target, Count = (snapshot.Length + partSize - 1) / partSize };
                }
            }
            if (part.Count != 0) WritePart(packet, session.Outbound);
            else if (packet.Length == 0 && everSent > taken && now >= probeAt) WriteProbe(packet, session, now);
            return packet.Length > 0;
        }

        static long Cost(Slice message) => (long)message.Length + Pool.Overhead;

        TickdeltaException Reject(ErrorCause cause, string why)
        {
            stats.Rejected++;
            return new TickdeltaException(cause, why);
        }

        bool CanSend(Terms terms)
        {
            long ahead = next - taken;
            if (ahead == queue.Count) return false;
            return next < everSent || ahead == 0 || ahead < Wire.MaxUntaken && costInFlight + Cost(queue.At((int)ahead).Bytes) <= terms.Queue;
        }

        void NoteProgress(TimeSpan now)
        {
            progressAt = now;
            probeGap = firstProbeGap;
            probeAt = now + probeGap;
        }

        /// <summary>Lays out the next message as a snapshot under a new target.</summary>
        void Lay(Entry entry, Session session, TimeSpan now)
        {
            var header = new SnapshotHeader
            {
                Flags = Flags, Stream = entry.Stream.Id, Target = ++entry.Stream.Target, Base = 1, Epoch = 1, Order = next,
                Format = session.Terms.Outbound(entry.Stream.Id).Id,
            };
            header.Checksum = header.ComputeChecksum(session.Outbound, entry.Bytes, entry.Bytes);
            snapshot.Clear();
            snapshot.Byte(Flags);
            header.WriteFields(snapshot);
            snapshot.Bytes(entry.Bytes);

            if (everSent == arrived) NoteProgress(now);
            if (next++ < everSent)
            {
                stats.Retries++;
                return;
            }
            everSent = next;
            costInFlight += Cost(entry.Bytes);
        }

        void WritePart(Writer packet, Direction direction)
        {
            Slice rest = snapshot.Written.From(part.Index * partSize);
            part.Data = rest.Cut(0, Math.Min(partSize, rest.Length));
            body.Clear();
            part.Write(body);
            direction.WriteControl(packet, Kind.Part, body.Written);
            if (++part.Index == part.Count) part.Count = 0;
        }

        void WriteProbe(Writer packet, Session session, TimeSpan now)
        {
            lastStamp = Math.Max(lastStamp + 1, session.Stamp(now));
            if (probeStamp == 0)
            {
                probeStamp = lastStamp;
                sentBeforeProbe = next;
            }
            body.Clear();
            body.Var(lastStamp);
            session.Outbound.WriteControl(packet, Kind.ReceiptProbe, body.Written);
            if (probeGap < longestProbeGap) probeGap += probeGap;
            probeAt = now + probeGap;
        }

        sealed class OutboundStream
        {
            public ushort Id;
            public long Target;
            public bool Broken;
        }

        struct Entry
        {
            public OutboundStream Stream;
            public Slice Bytes;
        }
    }
}
