using System;

namespace Tickdelta
{
    /// <summary>What the peer says of the Every messages that it was sent.</summary>
    internal struct Receipt
    {
        public long Taken, Arrived, Stamp, Next;
        public bool IsBroken;

        public static Receipt Read(ref Reader body, int version)
        {
            var receipt = new Receipt { Taken = Wire.Number(ref body), Arrived = Wire.Number(ref body), Stamp = Wire.Number(ref body) };
            receipt.Arrived += receipt.Taken;
            if (version == 1) return receipt;
            receipt.Next = Wire.Number(ref body);
            receipt.IsBroken = body.Var(0, 1, "whether the reader is broken") == 1;
            return receipt;
        }
    }

    /// <summary>Sends Every messages, holds each until the peer's game has taken it, and repeats what a channel lost.</summary>
    internal sealed class Sender
    {
        static readonly TimeSpan firstProbeGap = TimeSpan.FromMilliseconds(200), longestProbeGap = TimeSpan.FromMilliseconds(800);
        static readonly TimeSpan receiptWait = TimeSpan.FromMilliseconds(1250), watchedReceiptWait = TimeSpan.FromSeconds(5);

        // A peer that refuses a message breaks each time that it comes.
        static readonly TimeSpan restartGap = TimeSpan.FromMilliseconds(100);

        readonly Limits limits;
        readonly Stats stats;
        readonly RoundTrip roundTrip;
        readonly Ring<Message> queue = new Ring<Message>(128);
        readonly Writer body = new Writer();
        Session session;

        // The one for the session's version is set.
        SnapshotWriter snapshots;
        BlockWriter blocks;

        // Orders: taken <= arrived <= everSent and arrived <= next <= everSent. The queue starts at taken.
        long taken, arrived, next, everSent;
        long costInFlight, peersNext;

        // The first probe that has had no answer, and what had left before it.
        long probeStamp, sentBeforeProbe, lastStamp;
        TimeSpan probeAt, probeGap = firstProbeGap, progressAt, restartAt;
        bool restartDue, waitsForAnswer, flushing;

        // The peer has been asked to answer the messages below this one at once.
        long hurried;

        public Sender(Limits limits, Stats stats, RoundTrip roundTrip)
        {
            this.limits = limits;
            this.stats = stats;
            this.roundTrip = roundTrip;
            Pool = new Pool(limits.QueueBytes);
        }

        public Pool Pool { get; }

        /// <summary>The messages that the peer's game has not taken.</summary>
        public int Untaken => queue.Count;

        /// <summary>The messages that were given up most recently, which the peer's game may not have taken.</summary>
        public Message[] Undelivered { get; private set; } = new Message[0];

        public TimeSpan? Deadline => IsBusy || WantsHurry ? TimeSpan.MinValue : Times.Earlier(SendAt, everSent > taken ? probeAt : (TimeSpan?)null);

        /// <summary>Whether the game or the queue waits for receipts that the peer is free to hold back.</summary>
        public bool WantsHurry => blocks != null && next > Math.Max(taken, hurried) && !IsBusy && SendAt == null
            && (flushing || hurried <= taken && (next - taken < queue.Count || Pool.Lent > limits.QueueBytes / 2));

        bool IsBusy => blocks?.IsBusy ?? snapshots.IsBusy;

        TimeSpan? SendAt => waitsForAnswer || !CanSend() ? (TimeSpan?)null : restartDue ? restartAt : TimeSpan.MinValue;

        public bool IsStalled(TimeSpan now) => everSent > arrived && now - progressAt >= limits.Stall;

        public bool HasRoom(int length) => queue.Count == 0 || Pool.Lent + length + Pool.Overhead <= limits.QueueBytes;

        public void Add(ushort stream, uint tick, Slice message) => queue.Enqueue(new Message(stream, Delivery.Every, tick, false, Pool.Copy(message)));

        public void Flush() => flushing = queue.Count > 0;

        public void StartSession(Session opened)
        {
            session = opened;
            snapshots = session.Terms.Version == 1 ? new SnapshotWriter(session.Outbound, session.Terms) : null;
            blocks = session.Terms.Version == 1 ? null : new BlockWriter(session.Outbound, session.Terms);
        }

        public void WarmUp(int bytes) => blocks?.WarmUp(bytes);

        /// <summary>Whether all that is queued is within the peer's limit.</summary>
        public bool Fits(int largest)
        {
            bool fits = true;
            for (int i = 0; i < queue.Count; i++) fits &= queue.At(i).Bytes.Count <= largest;
            return fits;
        }

        /// <summary>Forgets a session, and gives up its messages.</summary>
        public void Abandon()
        {
            if (queue.Count > 0) Undelivered = new Message[queue.Count];
            for (int i = 0; queue.Count > 0; i++)
            {
                Message message = queue.Dequeue();
                Undelivered[i] = message.With(new Slice(Slice.Of(message.Bytes).ToArray()));
                Pool.Return(Slice.Of(message.Bytes));
            }
            taken = arrived = next = everSent = costInFlight = probeStamp = peersNext = hurried = 0;
            restartDue = waitsForAnswer = flushing = false;
        }

        public void Reattach(TimeSpan now)
        {
            snapshots?.Abandon();
            blocks?.Abandon();
            restartDue = blocks != null && blocks.IsUsed;
            waitsForAnswer = restartDue && everSent > arrived;
            probeStamp = 0;
            probeAt = progressAt = now;
            probeGap = firstProbeGap;
        }

        public void TakeShortReceipt(uint low, TimeSpan now)
        {
            long count = Wire.Expand(low, taken, 32);
            TakeReceipt(new Receipt { Taken = count, Arrived = count }, now);
        }

        public void TakeReceipt(Receipt receipt, TimeSpan now)
        {
            if (receipt.Arrived > everSent) throw TickdeltaException.Malformed("a receipt counts messages that were never sent");
            if (receipt.Arrived > arrived || receipt.Taken > taken || receipt.Next > peersNext && !receipt.IsBroken) NoteProgress(now);
            if (receipt.Arrived > arrived) restartAt = now;
            peersNext = Math.Max(peersNext, receipt.Next);
            arrived = Math.Max(arrived, receipt.Arrived);

            // The peer's reader counts the messages of the blocks, so only a restart can skip some.
            if (arrived > next) GoBack();

            // No probe is repeated once all is taken, so a lost answer would never be made good.
            waitsForAnswer &= arrived < everSent;
            for (; taken < receipt.Taken; taken++)
            {
                Message message = queue.Dequeue();
                costInFlight -= Cost(message);
                Pool.Return(Slice.Of(message.Bytes));
            }
            flushing &= queue.Count > 0;

            bool answers = probeStamp != 0 && receipt.Stamp >= probeStamp;
            if (answers) probeStamp = 0;
            if (answers) waitsForAnswer = false;
            if (answers && arrived < sentBeforeProbe || receipt.IsBroken && receipt.Next > blocks.LastRestart) GoBack();
        }

        /// <summary>Returns whether the packet that is leaving should have a hurry.</summary>
        public bool TakeHurry()
        {
            if (!WantsHurry) return false;
            hurried = next;
            return true;
        }

        /// <summary>Fills an empty packet for the reliable lane, if there is anything to send.</summary>
        public void Write(Writer packet, int packetSize, TimeSpan now)
        {
            if (blocks != null) WriteBlock(packet, packetSize, now);
            else WriteSnapshots(packet, packetSize, now);
            if (packet.Length == 0 && everSent > taken && now >= probeAt) WriteProbe(packet, now);
        }

        static long Cost(Message message) => (long)message.Bytes.Count + Pool.Overhead;

        Message Upcoming() => queue.At((int)(next - taken));

        bool CanSend()
        {
            long ahead = next - taken;
            if (ahead == queue.Count) return false;
            return next < everSent || ahead == 0 || ahead < Wire.MaxUntaken && costInFlight + Cost(Upcoming()) <= session.Terms.Queue;
        }

        void GoBack()
        {
            next = hurried = arrived;
            snapshots?.Abandon();
            blocks?.Abandon();
            restartDue = blocks != null;
            probeStamp = 0;
            waitsForAnswer = false;
        }

        void NoteProgress(TimeSpan now)
        {
            progressAt = now;
            probeGap = firstProbeGap;
            probeAt = now + probeGap;
            if (blocks != null && !flushing) probeAt += roundTrip.Smoothed + (session.Terms.Watched && session.Terms.PeerWatched ? watchedReceiptWait : receiptWait);
        }

        Message TakeUpcoming(TimeSpan now)
        {
            Message message = Upcoming();
            if (everSent == arrived) NoteProgress(now);
            if (next < everSent) stats.Retries++;
            else costInFlight += Cost(message);
            next++;
            everSent = Math.Max(everSent, next);
            return message;
        }

        void WriteSnapshots(Writer packet, int packetSize, TimeSpan now)
        {
            while (!snapshots.IsBusy && CanSend())
            {
                if (packet.Length > 0 && !SnapshotWriter.Fits(Upcoming(), packetSize - packet.Length)) return;
                long order = next;
                snapshots.Start(packet, packetSize, TakeUpcoming(now), order);
            }
            if (snapshots.IsBusy) snapshots.WritePart(packet);
        }

        void WriteBlock(Writer packet, int packetSize, TimeSpan now)
        {
            if (!blocks.IsBusy && SendAt <= now)
            {
                if (restartDue) blocks.WriteRestart(packet, next);
                if (restartDue) restartAt = now + restartGap;
                restartDue = false;
                long first = next;
                Gather(blocks.Block, now);
                blocks.Encode(first);
            }
            if (blocks.IsBusy) blocks.Write(packet, packetSize);
        }

        void Gather(Block block, TimeSpan now)
        {
            Terms terms = session.Terms;
            uint format = terms.Outbound(Upcoming().Stream).Id;
            block.Clear();
            do
            {
                Message message = TakeUpcoming(now);
                block.Add(message.Stream, message.Tick, Slice.Of(message.Bytes));
            }
            while (block.Count < Block.MaxEntries && CanSend() && terms.Outbound(Upcoming().Stream).Id == format
                && (long)block.Bytes.Length + Upcoming().Bytes.Count <= Math.Min(BlockWriter.MaxBytes, terms.Snapshot));
        }

        void WriteProbe(Writer packet, TimeSpan now)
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
            session.NoteQuestion();
            if (probeGap < longestProbeGap) probeGap += probeGap;
            probeAt = now + probeGap;
        }
    }
}
