using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Rebuilds, verifies, installs and acks the snapshots of one session.</summary>
    internal sealed class Receiver
    {
        readonly Dictionary<ushort, InboundStream> streams = new Dictionary<ushort, InboundStream>();
        readonly List<InboundStream> streamList = new List<InboundStream>();
        readonly Session session;
        readonly Limits limits;
        readonly Stats stats;
        readonly Inbox inbox;
        readonly Pool pool;
        readonly Waiting waiting;
        readonly Reassembly reassembly;
        readonly Writer rebuilt, widened;
        bool acksDue, receiptDue;
        long reportedTaken;

        public Receiver(Session session)
        {
            this.session = session;
            limits = session.Limits;
            stats = session.Stats;
            inbox = session.Inbox;
            pool = new Pool(limits.Memory / 4);
            waiting = new Waiting(limits, stats, pool, session.Replies);
            reassembly = new Reassembly(limits, stats, pool, session.Replies);
            rebuilt = new Writer(limits.Snapshot);
            widened = new Writer(limits.Snapshot);
        }

        /// <summary>The size of all that can be given up and recovered.</summary>
        public long Memory
        {
            get
            {
                long total = pool.Lent;
                foreach (InboundStream stream in streamList) total += stream.Baselines.MemoBytes;
                return total;
            }
        }

        public TimeSpan? Deadline => acksDue || receiptDue || inbox.Taken != reportedTaken ? TimeSpan.MinValue : waiting.Deadline;

        public void TakeSnapshot(Frame frame, TimeSpan now)
        {
            var body = new Reader(frame.Body);
            SnapshotHeader header = SnapshotHeader.Read(frame.First, ref body);
            Take(header, body.Rest(), now);
        }

        public void TakePart(Part part, TimeSpan now)
        {
            DropReason? useless = Find(part.Stream)?.Judge(part.Target);
            if (useless != null)
            {
                reassembly.Decline(part);
                Drop(Find(part.Stream), useless.Value);
            }
            else if (reassembly.TryComplete(part, out Slice snapshot))
            {
                var body = new Reader(snapshot);
                byte flags = body.Byte();
                if ((flags & (SnapshotHeader.Always | SnapshotHeader.HasLength)) != SnapshotHeader.Always)
                {
                    throw TickdeltaException.Malformed("parts hold something other than a snapshot without a length");
                }
                SnapshotHeader header = SnapshotHeader.Read(flags, ref body);
                if (header.Stream != part.Stream) throw TickdeltaException.Malformed("parts hold a snapshot of another stream");
                Take(header, body.Rest(), now);
            }
        }

        public void AnswerProbe(ushort id, long stamp, long baseTarget)
        {
            Baselines baselines = Find(id)?.Baselines;
            bool holds = baselines != null && baselines.Holds(baseTarget);
            session.Replies.Var(id).Var(stamp).Var(baseTarget).Var(holds ? 1 : 0).Var(baselines?.Newest ?? 0).As(Kind.Holdings);
        }

        public void SendReceipt(long stamp)
        {
            session.Replies.Var(inbox.Taken).Var(inbox.Arrived - inbox.Taken).Var(stamp).As(Kind.Receipt);
            reportedTaken = inbox.Taken;
            receiptDue = false;
        }

        /// <summary>Queues what is owed: one ack for each stream and one receipt cover all that came since the last call.</summary>
        public void Flush(TimeSpan now)
        {
            waiting.Expire(now);
            if (receiptDue || inbox.Taken != reportedTaken) SendReceipt(0);
            acksDue = false;
            foreach (InboundStream stream in streamList)
            {
                if (stream.AckDue && stream.Baselines.Newest != 0) session.Replies.Var(stream.Id).Var(stream.Baselines.Newest).As(Kind.Ack);
                stream.AckDue = false;
                stream.Baselines.Expire(now);
            }
        }

        /// <summary>Gives things up, the cheapest to recover first, until no more than <paramref name="allowed"/> bytes are held.</summary>
        public void Shed(long allowed, TimeSpan now)
        {
            if (Memory <= allowed) return;
            foreach (InboundStream stream in streamList) stream.Baselines.ShedRetired();
            while (waiting.Count > 0 && Memory > allowed) waiting.GiveUpOldest(DropReason.Memory, now);
            while (reassembly.Count > 0 && Memory > allowed) reassembly.Abandon(0, DropReason.Memory);
            for (int i = 0; i < streamList.Count && Memory > allowed; i++)
            {
                if (streamList[i].Baselines.Newest != 0) stats.Drop(DropReason.Memory);
                streamList[i].Baselines.Clear();
            }
        }

        InboundStream Find(ushort id) => streams.TryGetValue(id, out InboundStream stream) ? stream : null;

        void Take(SnapshotHeader header, Slice payload, TimeSpan now)
        {
            Placed placed = Place(header);
            if (!placed.MustWait)
            {
                Settle(placed, payload, now);
                if (placed.Useless == null) RetryWaiting(header.Stream, now);
            }
            else if (!session.Confirmed)
            {
                stats.Drop(DropReason.NoSession);
            }
            else if (header.Delivery == Delivery.Every)
            {
                // Its lane keeps order, so the baseline is not on its way.
                stats.Drop(DropReason.MissingBaseline);
                waiting.RequestResync(header, now);
            }
            else
            {
                waiting.Add(header, payload, now);
            }
        }

        void RetryWaiting(ushort stream, TimeSpan now)
        {
            for (int index; (index = LowestReady(stream)) >= 0;)
            {
                try
                {
                    Settle(Place(waiting[index].Header), waiting[index].Payload, now);
                }
                catch (TickdeltaException error)
                {
                    session.Refuse(error);
                }
                waiting.RemoveAt(index);
            }
        }

        /// <summary>Returns the waiting delta with the lowest target that need wait no longer, or -1.</summary>
        int LowestReady(ushort stream)
        {
            int found = -1;
            long lowest = long.MaxValue;
            for (int i = 0; i < waiting.Count; i++)
            {
                if (waiting[i].Header.Stream != stream) continue;
                Placed placed = Place(waiting[i].Header);
                if (placed.MustWait || placed.Header.Target >= lowest) continue;
                found = i;
                lowest = placed.Header.Target;
            }
            return found;
        }

        /// <summary>Completes a snapshot's numbers and judges them. It changes nothing, as nothing is verified yet.</summary>
        Placed Place(SnapshotHeader header)
        {
            InboundStream stream = Find(header.Stream);
            var baseline = new Baseline { State = Slice.Empty };
            bool hasBase = header.IsFull || stream != null && stream.Baselines.TryFind((ushort)header.Base, out baseline);
            if (!header.IsFull)
            {
                header.Base = hasBase ? baseline.Target : Wire.Expand((ushort)header.Base, stream?.Current ?? 0);
                header.Target += header.Base;
                header.Epoch = stream?.Epoch ?? 0;
                header.Tick += baseline.Tick;
            }
            if (header.Delivery == Delivery.Every) header.Order = Wire.Expand((ushort)header.Order, inbox.Arrived);
            DropReason? useless = Judge(header, stream);
            return new Placed { Header = header, Stream = stream, Baseline = baseline, Useless = useless, MustWait = useless == null && !hasBase };
        }

        void Settle(Placed placed, Slice payload, TimeSpan now)
        {
            if (placed.Useless != null) Drop(placed.Stream, placed.Useless.Value);
            else Rebuild(placed.Header, placed.Baseline, payload, placed.Stream, now);
        }

        DropReason? Judge(SnapshotHeader header, InboundStream stream)
        {
            if (header.Delivery == Delivery.Every && header.Order != inbox.Arrived)
            {
                return header.Order < inbox.Arrived ? DropReason.Duplicate : DropReason.Gap;
            }
            if (stream == null) return null;
            return header.Epoch < stream.Epoch ? DropReason.Stale : stream.Judge(header.Target);
        }

        void Drop(InboundStream stream, DropReason reason)
        {
            stats.Drop(reason);
            if (reason != DropReason.Duplicate || stream == null) return;

            // The sender may have missed the answer to the first copy.
            acksDue = stream.AckDue = true;
            receiptDue |= stream.Delivery == Delivery.Every;
        }

        void Rebuild(SnapshotHeader header, Baseline baseline, Slice payload, InboundStream stream, TimeSpan now)
        {
            Format format = session.Terms.Inbound(header.Stream);
            if (header.IsFull && header.Format != (ushort)format.Id)
            {
                throw new TickdeltaException(ErrorCause.Format, $"stream {header.Stream} has another codec or schema than the agreed one");
            }
            header.Format = format.Id;

            Memo memo = null;
            rebuilt.Clear();
            try
            {
                if (header.IsRaw) rebuilt.Bytes(payload);
                else memo = format.Decoder.Decode(baseline.State, baseline.Memo, payload, rebuilt);
                if (header.ComputeChecksum(session.Inbound, rebuilt.Written, payload) != header.Checksum)
                {
                    throw new TickdeltaException(ErrorCause.Checksum, $"snapshot {header.Target} of stream {header.Stream} is damaged");
                }
            }
            catch (TickdeltaException) when (!header.IsFull)
            {
                waiting.RequestResync(header, now);
                throw;
            }
            session.Heard(now);

            // The decoders check each record that they change.
            if (header.IsRaw) format.Agreed?.Layout.Check(payload);
            Slice forGame = rebuilt.Written;
            if (format.Agreed != format.Local)
            {
                widened.Clear();
                format.Agreed.Layout.Widen(forGame, format.Local.Layout, widened);
                forGame = widened.Written;
            }
            bool late = stream != null && header.Target < stream.Current;
            var message = new Message(header.Stream, header.Delivery, header.Tick, late, forGame);
            if (Admit(message, stream)) Install(header, message, memo, stream ?? Open(message), now);
        }

        bool Admit(Message message, InboundStream stream)
        {
            if (stream == null && streams.Count >= limits.Streams)
            {
                throw new TickdeltaException(ErrorCause.TooManyStreams, $"stream {message.Stream} is over the limit of {limits.Streams}");
            }
            if (stream != null && stream.Delivery != message.Delivery)
            {
                throw TickdeltaException.Malformed($"stream {message.Stream} is {stream.Delivery}, and a snapshot of it {message.Delivery}");
            }
            if (!inbox.HasRoom(message.Delivery, rebuilt.Length))
            {
                stats.Drop(DropReason.QueueFull);
                return false;
            }
            if (session.QueuedMemory + message.Bytes.Count + Pool.Overhead > limits.Memory)
            {
                throw new TickdeltaException(ErrorCause.Memory, $"the messages not yet taken fill the limit of {limits.Memory} bytes");
            }
            if (session.InstallHook != null && !session.InstallHook(message))
            {
                throw new TickdeltaException(ErrorCause.Refused, $"the game refused a message of stream {message.Stream}");
            }
            return true;
        }

        InboundStream Open(Message first)
        {
            var stream = new InboundStream(first.Stream, first.Delivery, new Baselines(pool, limits.PendingRecords));
            streams.Add(stream.Id, stream);
            streamList.Add(stream);
            return stream;
        }

        void Install(SnapshotHeader header, Message message, Memo memo, InboundStream stream, TimeSpan now)
        {
            stream.NoteInstalled(header.Target, header.Epoch);
            stream.Baselines.Retire(header.Base, header.Delivery == Delivery.Arrival ? now + limits.WaitingAge : now);
            stream.Baselines.Expire(now);
            if (header.IsKept) stream.Baselines.Store(header.Target, header.Tick, rebuilt.Written, memo);
            inbox.Add(message, rebuilt.Length);
            reassembly.Prune(stream);
            acksDue = true;
            receiptDue |= header.Delivery == Delivery.Every;
            stats.Installed++;
            stats.InstalledBytes += message.Bytes.Count;
        }

        struct Placed
        {
            public SnapshotHeader Header;

            /// <summary>Null until the stream's first snapshot is installed.</summary>
            public InboundStream Stream;
            public Baseline Baseline;
            public DropReason? Useless;
            public bool MustWait;
        }
    }
}
