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
        readonly Shards shards;
        readonly Writer rebuilt;
        readonly Inputs inputs = new Inputs();

        // For each id that has closed, the number from which a later stream counts.
        readonly Dictionary<ushort, long> bounds = new Dictionary<ushort, long>();
        readonly int version;
        WarmMemos warm;

        // Version 1 answers at once, and version 2 through Answers.
        bool acksDue, receiptDue;

        public Receiver(Session session)
        {
            this.session = session;
            limits = session.Limits;
            stats = session.Stats;
            inbox = session.Inbox;
            pool = new Pool(limits.Memory / 4);
            waiting = new Waiting(limits, stats, pool, session.Replies);
            version = session.Terms.Version;
            reassembly = new Reassembly(limits, stats, pool, session.Replies, version);
            shards = new Shards(limits, stats, pool);
            rebuilt = new Writer(limits.Incoming);
        }

        public LossMeter Loss { get; } = new LossMeter();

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

        public TimeSpan? Deadline => acksDue || receiptDue ? TimeSpan.MinValue : waiting.Deadline;

        public void WarmUp(int bytes)
        {
            // A memo takes several times its state, and each stream has many.
            warm = new WarmMemos { Count = Math.Min(limits.PendingRecords, 24), StateBytes = Math.Min(bytes, limits.Memory / 2048) };
            pool.WarmUp(bytes, 4 * warm.Count);
            session.Terms.WarmUp(warm.StateBytes);
            session.Replies.WarmUp();
            rebuilt.Reserve(bytes);
            reassembly.WarmUp(bytes);
            shards.WarmUp(bytes);
        }

        public void TakeSnapshot(Frame frame, TimeSpan now)
        {
            var body = new Reader(frame.Body);
            SnapshotHeader header = SnapshotHeader.Read(frame.First, ref body, version);
            header.Checksum ^= frame.RiderMask;
            Take(header, body.Rest(), now);
        }

        public void TakePart(Part part, TimeSpan now)
        {
            DropReason? useless = Judge(part.Stream, part.Target);
            if (useless != null)
            {
                reassembly.Decline(part);
                Drop(Find(part.Stream), useless.Value, now);
                return;
            }
            if (shards.Has(part.Stream, part.Target)) throw PartsAndShards();
            bool isWhole = reassembly.TryComplete(part, out Slice snapshot);
            if (isWhole) TakeJoined(snapshot, part.Stream, now);
        }

        public void TakeShard(Shard shard, TimeSpan now)
        {
            Loss.Note(shard.Serial);

            // Parity often comes after its snapshot is whole, and that is no sign of a lost ack.
            if (Judge(shard.Stream, shard.Target) != null) return;
            if (reassembly.Has(shard.Stream, shard.Target)) throw PartsAndShards();
            bool isWhole = shards.TryComplete(shard, out Slice snapshot);
            if (isWhole) TakeJoined(snapshot, shard.Stream, now);
        }

        public void TakeInputs(ushort id, long first, Slice entries, TimeSpan now)
        {
            int count = 0;
            inputs.Start();
            for (var reader = new Reader(entries); count == 0 || reader.Left > 0; count++)
            {
                if (count == Inputs.MaxCount) throw TickdeltaException.Malformed($"a message has more than {Inputs.MaxCount} inputs");
                inputs.Read(ref reader);
            }
            if (first < BoundOf(id))
            {
                stats.Drop(DropReason.Stale);
                return;
            }
            CheckStream(id, Delivery.Arrival);
            try
            {
                InstallInputs(id, first, entries, now);
            }
            finally
            {
                if (Find(id) != null) session.Answers.Owe(Find(id), false, session.Lanes, now);
            }
        }

        public void CloseStream(ushort id, long bound)
        {
            session.Replies.Var(id).Var(bound).As(Kind.StreamClosed);
            if (bound <= BoundOf(id)) return;
            bounds[id] = bound;
            waiting.Forget(id);
            reassembly.Forget(id);
            shards.Forget(id);
            inbox.CloseStream(id);
            InboundStream stream = Find(id);
            if (stream == null) return;
            stream.Baselines.Clear();
            session.Answers.Forget(stream);
            streams.Remove(id);
            streamList.Remove(stream);
        }

        /// <summary>Says that a receipt has gone for another reason.</summary>
        public void NoteReceipt() => receiptDue = false;

        public void AnswerProbe(ushort id, long stamp, long baseTarget)
        {
            InboundStream stream = Find(id);
            bool holds = stream != null && stream.Baselines.Holds(baseTarget);
            long newest = stream == null ? 0 : version == 1 ? stream.Baselines.Newest : stream.Current;
            session.Replies.Var(id).Var(stamp).Var(baseTarget).Var(holds ? 1 : 0).Var(newest).As(Kind.Holdings);
        }

        /// <summary>Queues what is owed: one ack for each stream and one receipt cover all that came since the last call.</summary>
        public void Flush(TimeSpan now)
        {
            waiting.Expire(now);
            if (receiptDue) session.SendReceipt(0);
            acksDue = receiptDue = false;
            foreach (InboundStream stream in streamList)
            {
                if (stream.AckDue && stream.Baselines.Newest != 0) session.Replies.Var(stream.Id).Var(stream.Baselines.Newest).As(Kind.Ack);
                stream.AckDue = false;
                stream.Baselines.Expire(now);
            }
        }

        /// <summary>
        /// Acks each Latest stream once more for a farewell of version 2, since the peer may be waiting for that in Flush. An ack
        /// that has left already is no help, as the farewell may overtake it.
        /// </summary>
        public void QueueLastAcks(Ring<Slice> farewells, TimeSpan now)
        {
            foreach (InboundStream stream in streamList)
            {
                if (stream.Delivery != Delivery.Latest) continue;
                Writer message = new Writer(), carrier = new Writer();
                stream.WriteAcks(message, now);
                session.Outbound.WriteControl(carrier, Kind.Empty, Slice.Empty);
                Frame.AppendBehindRiders(message, carrier, version);
                farewells.Enqueue(message.Written);
            }
        }

        /// <summary>Gives things up, the cheapest to recover first, until the connection is within its limit on memory.</summary>
        public void Shed(TimeSpan now)
        {
            if (!session.IsOverfull) return;
            foreach (InboundStream stream in streamList) stream.Baselines.ShedRetired();
            while (waiting.Count > 0 && session.IsOverfull) waiting.GiveUpOldest(DropReason.Memory, now);
            for (bool shed = true; shed && session.IsOverfull;) shed = inbox.TryShedHeld();
            while (reassembly.Count > 0 && session.IsOverfull) reassembly.Abandon(0, DropReason.Memory);
            while (shards.Count > 0 && session.IsOverfull) shards.Abandon(0, DropReason.Memory);
            for (int i = 0; i < streamList.Count && session.IsOverfull; i++)
            {
                if (streamList[i].Baselines.Newest != 0) stats.Drop(DropReason.Memory);
                streamList[i].Baselines.Clear();
            }
        }

        InboundStream Find(ushort id) => streams.TryGetValue(id, out InboundStream stream) ? stream : null;

        long BoundOf(ushort id) => bounds.TryGetValue(id, out long bound) ? bound : 0;

        DropReason? Judge(ushort id, long target) => target < BoundOf(id) ? DropReason.Stale : Find(id)?.Judge(target);

        static TickdeltaException PartsAndShards() => TickdeltaException.Malformed("a snapshot comes both in parts and in shards");

        void TakeJoined(Slice snapshot, ushort stream, TimeSpan now)
        {
            var body = new Reader(snapshot);
            byte flags = body.Byte();
            if ((flags & (SnapshotHeader.Always | SnapshotHeader.HasLength)) != SnapshotHeader.Always)
            {
                throw TickdeltaException.Malformed("parts hold something other than a snapshot without a length");
            }
            SnapshotHeader header = SnapshotHeader.Read(flags, ref body, version);
            if (header.Stream != stream) throw TickdeltaException.Malformed("parts hold a snapshot of another stream");
            Take(header, body.Rest(), now);
        }

        void InstallInputs(ushort id, long number, Slice entries, TimeSpan now)
        {
            inputs.Start();
            for (var reader = new Reader(entries); reader.Left > 0; number++)
            {
                inputs.Read(ref reader);
                if (number <= Find(id)?.Current) continue;
                if (inputs.Input.Length > limits.Incoming) throw new TickdeltaException(ErrorCause.TooLarge, $"an input exceeds the limit of {limits.Incoming} bytes");
                var message = new Message(id, Delivery.Arrival, inputs.Tick, false, inputs.Input);
                bool given = session.Handover.TryCheckAndGive(message);
                if (!given) return;
                (Find(id) ?? Open(message)).NoteInstalled(number, 0, now);
            }
        }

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
            for (int index; !session.HasEnded && (index = LowestReady(stream)) >= 0;)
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
            bool hasBase = !header.NamesBase;
            if (header.NamesBase)
            {
                long near = Wire.Expand(header.Base, stream?.Current ?? 0, header.BaseBits);
                hasBase = stream != null && stream.Baselines.TryFind((ushort)near, out baseline) && (header.BaseBits == 16 || baseline.Target == near);
                if (header.IsShort && stream != null) header.Flags |= (byte)stream.Delivery;
                header.Base = hasBase ? baseline.Target : near;
                header.Target += header.Base;
                header.Epoch = stream?.Epoch ?? 0;
                header.Tick += baseline.Tick;
            }
            if (header.Delivery == Delivery.Every) header.Order = Wire.Expand(header.Order, inbox.Arrived);
            DropReason? useless = Judge(header, stream);
            return new Placed { Header = header, Stream = stream, Baseline = baseline, Useless = useless, MustWait = useless == null && !hasBase };
        }

        void Settle(Placed placed, Slice payload, TimeSpan now)
        {
            if (placed.Useless != null) Drop(placed.Stream, placed.Useless.Value, now);
            else Rebuild(placed.Header, placed.Baseline, payload, placed.Stream, now);
        }

        DropReason? Judge(SnapshotHeader header, InboundStream stream)
        {
            if (header.Delivery == Delivery.Every && header.Order != inbox.Arrived)
            {
                return header.Order < inbox.Arrived ? DropReason.Duplicate : DropReason.Gap;
            }

            // Without a stream, a short snapshot's numbers cannot be completed.
            if (stream == null && header.NamesBase) return null;
            return header.Epoch < stream?.Epoch ? DropReason.Stale : Judge(header.Stream, header.Target);
        }

        void Drop(InboundStream stream, DropReason reason, TimeSpan now)
        {
            stats.Drop(reason);
            if (reason != DropReason.Duplicate || stream == null) return;

            // The sender may have missed the answer to the first copy.
            stream.AckedStored = 0;
            Answer(stream, true, now);
        }

        void Answer(InboundStream stream, bool atOnce, TimeSpan now)
        {
            if (version > 1)
            {
                session.Answers.Owe(stream, atOnce, session.Lanes, now);
                return;
            }
            acksDue = stream.AckDue = true;
            receiptDue |= stream.Delivery == Delivery.Every;
        }

        void Rebuild(SnapshotHeader header, Baseline baseline, Slice payload, InboundStream stream, TimeSpan now)
        {
            Format format = session.Terms.Inbound(header.Stream);
            if (!header.NamesBase && header.Format != (ushort)format.Id)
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
            catch (TickdeltaException) when (header.NamesBase)
            {
                waiting.RequestResync(header, now);
                throw;
            }
            session.Heard(now);

            // The decoders check each record that they change.
            if (header.IsRaw) format.Agreed?.Layout.Check(payload);
            CheckStream(header.Stream, header.Delivery);
            bool late = stream != null && header.Target < stream.Current;
            var message = new Message(header.Stream, header.Delivery, header.Tick, late, rebuilt.Written);
            bool given = session.Handover.TryGive(message, header.Order);
            if (given) Install(header, memo, stream ?? Open(message), now);
        }

        void CheckStream(ushort id, Delivery delivery)
        {
            InboundStream stream = Find(id);
            if (stream == null && streams.Count >= limits.Streams) throw new TickdeltaException(ErrorCause.TooManyStreams, $"stream {id} is over the limit of {limits.Streams}");
            if (stream != null && stream.Delivery != delivery) throw TickdeltaException.Malformed($"stream {id} is {stream.Delivery}, and a snapshot of it {delivery}");
        }

        InboundStream Open(Message first)
        {
            // Spare memos must never crowd out baselines.
            warm.MostBytes = limits.Memory * 2L / 3 - Memory;
            var stream = new InboundStream(first.Stream, first.Delivery, new Baselines(pool, limits.PendingRecords, warm));
            streams.Add(stream.Id, stream);
            streamList.Add(stream);
            return stream;
        }

        void Install(SnapshotHeader header, Memo memo, InboundStream stream, TimeSpan now)
        {
            stream.NoteInstalled(header.Target, header.Epoch, now);
            stream.Baselines.Retire(header.Base, header.Delivery == Delivery.Arrival ? now + limits.WaitingAge : now);
            stream.Baselines.Expire(now);
            if (header.IsKept) stream.Baselines.Store(header.Target, header.Tick, rebuilt.Written, memo);
            reassembly.Prune(stream);
            shards.Prune(stream);

            // A sender that chains names what has not been acked, and has four times as many snapshots under way.
            bool isChained = header.NamesBase && header.Base > stream.Acked;
            bool startsStream = !header.NamesBase && (header.IsKept || header.Delivery == Delivery.Latest);
            Answer(stream, startsStream || stream.Unacked >= session.Terms.Records / (isChained ? 1 : 4), now);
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
