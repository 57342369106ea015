using System;
using System.Text;

namespace Tickdelta
{
    /// <summary>All that holds between one pair of instance ids. It routes their messages.</summary>
    internal sealed class Session
    {
        // Messages of the session before may still be on their way for this long.
        static readonly TimeSpan stragglerTime = TimeSpan.FromSeconds(1);

        // A round trip that is older is measured again, when a packet has to go anyway.
        static readonly TimeSpan measuringGap = TimeSpan.FromSeconds(5);

        readonly Connection connection;
        readonly Receiver receiver;
        readonly BlockReader blocks;
        readonly Writer carriers = new Writer();
        readonly TimeSpan openedAt, keepAlive;
        TimeSpan sentAt, pingedAt;
        TimeSpan? confirmedAt;
        long reportedTaken;
        bool carrierHeld, awaitsAnswer;

        public Session(Connection connection, Direction outbound, Terms terms, TimeSpan now)
        {
            this.connection = connection;
            Outbound = outbound;
            Inbound = new Direction(outbound.To, outbound.From);
            Terms = terms;
            Replies = new Replies(outbound, Stats);
            Answers = new Answers(Inbox, terms);
            Handover = new Handover(this);
            receiver = new Receiver(this);
            blocks = new BlockReader(this);
            keepAlive = TimeSpan.FromMilliseconds(terms.Version == 1 ? 1000 : 1200);
            openedAt = sentAt = now;
            Ping(now);
        }

        public Direction Outbound { get; }

        public Direction Inbound { get; }

        public Terms Terms { get; }

        public Replies Replies { get; }

        public Answers Answers { get; }

        public Handover Handover { get; }

        /// <summary>Whether a message has passed its checksum, which shows that the peer has the session too.</summary>
        public bool Confirmed => confirmedAt != null;

        /// <summary>Whether silence means nothing, as the transport would notice a dead peer and no question is open.</summary>
        public bool TrustsSilence => Terms.Watched && Confirmed && !awaitsAnswer;

        /// <summary>Whether the connection has ended, as <see cref="Refuse"/> can make it do in the middle of a message.</summary>
        public bool HasEnded => connection.Ending != null;

        public Limits Limits => connection.Limits;

        public Lanes Lanes => connection.Lanes;

        public Stats Stats => connection.Stats;

        public Inbox Inbox => connection.Inbox;

        public Func<Message, bool> InstallHook => connection.InstallHook;

        public long QueuedMemory => connection.QueuedMemory;

        public long Memory => receiver.Memory + blocks.Memory;

        public bool IsOverfull => QueuedMemory + Memory > Limits.Memory;

        public TimeSpan? Deadline
        {
            get
            {
                if (Replies.Any || Terms.Version == 1 && Inbox.Taken != reportedTaken) return TimeSpan.MinValue;
                TimeSpan? receiving = Times.Earlier(receiver.Deadline, Terms.Version == 1 ? null : Answers.Deadline);
                TimeSpan? sending = Confirmed ? Times.Earlier(connection.Sender.Deadline, connection.Datagrams.Deadline) : null;
                return Times.Earlier(KeepAliveAt, Times.Earlier(receiving, sending));
            }
        }

        TimeSpan? KeepAliveAt => Terms.PeerWatched && Confirmed ? (TimeSpan?)null : sentAt + keepAlive;

        public long Stamp(TimeSpan now) => (now - openedAt).Ticks / TimeSpan.TicksPerMillisecond + 1;

        public void WarmUp(int bytes)
        {
            receiver.WarmUp(bytes);
            if (Terms.Version > 1) blocks.WarmUp(bytes);
            carriers.Reserve(Lanes.Largest);
        }

        public void Heard(TimeSpan now)
        {
            confirmedAt = confirmedAt ?? now;
            carrierHeld = true;
            awaitsAnswer = false;
            connection.Heard(now);
        }

        public void NoteQuestion() => awaitsAnswer = true;

        public void Installed(Message message) => connection.Installed(message);

        public bool ExpectsStragglers(TimeSpan now) => now - confirmedAt < stragglerTime;

        public void Refuse(TickdeltaException error) => connection.Refuse(error);

        public void Ping(TimeSpan now)
        {
            Replies.Var(Stamp(now)).As(Kind.Ping);
            pingedAt = now;
            NoteQuestion();
        }

        public void SendReceipt(long stamp)
        {
            AddReceipt(Replies, stamp);
            reportedTaken = Inbox.Taken;
            receiver.NoteReceipt();
            Answers.NoteReceipt();
        }

        /// <summary>Tells the peer of version 2 which states have arrived and what the game has taken, before the close message.</summary>
        public void QueueLastAnswers(Ring<Slice> farewells, TimeSpan now)
        {
            if (Terms.Version == 1) return;
            receiver.QueueLastAcks(farewells, now);
            if (Inbox.Arrived == 0) return;
            var last = new Replies(Outbound, Stats);
            var receipt = new Writer();
            AddReceipt(last, 0);
            last.TryWrite(receipt, Lanes.Largest);
            farewells.Enqueue(receipt.Written);
        }

        public void Shed(TimeSpan now)
        {
            receiver.Shed(now);
            if (blocks.Memory > Math.Max(Limits.Memory - QueuedMemory, BlockReader.Allowance)) blocks.Break(now);
        }

        public void Take(Frame frame, TimeSpan now)
        {
            carrierHeld = false;
            try
            {
                if (frame.IsSnapshot) receiver.TakeSnapshot(frame, now);
                else if (frame.IsBlock) blocks.TakeBlock(frame, now);
                else TakeControl(frame, now);
            }
            finally
            {
                // Riders count even if their carrier is refused after its checksum has held.
                if (carrierHeld && !HasEnded) TakeRiders(frame.Riders, now);
            }
        }

        public bool TryWrite(Writer packet, TimeSpan now, out Lane lane)
        {
            receiver.Flush(now);
            if (Terms.Version == 1)
            {
                if (Inbox.Taken != reportedTaken) SendReceipt(0);
                if (KeepAliveAt <= now && !Replies.Any) Ping(now);
                lane = WriteMessages(packet, now);
            }
            else
            {
                lane = WriteWithRiders(packet, now);
            }
            if (packet.Length > 0) sentAt = now;
            return packet.Length > 0;
        }

        void AddReceipt(Replies replies, long stamp)
        {
            replies.Var(Inbox.Taken).Var(Inbox.Arrived - Inbox.Taken).Var(stamp);
            if (Terms.Version > 1) replies.Var(blocks.Next).Var(blocks.IsBroken ? 1 : 0);
            replies.As(Kind.Receipt);
        }

        Lane WriteMessages(Writer packet, TimeSpan now)
        {
            Replies.TryWrite(packet, Lanes.PacketSize(Lanes.Quick));
            if (Confirmed) connection.Datagrams.Write(packet, this, now);
            if (packet.Length > 0 || !Confirmed) return Lanes.Quick;
            connection.Sender.Write(packet, Lanes.PacketSize(Lanes.Sure), now);
            return Lanes.Sure;
        }

        Lane WriteWithRiders(Writer packet, TimeSpan now)
        {
            Answers.Notice(now);
            carriers.Clear();
            Lane lane = WriteMessages(carriers, now);
            if (carriers.Length == 0)
            {
                if (!(Answers.Deadline <= now || KeepAliveAt <= now || Confirmed && connection.Sender.WantsHurry)) return lane;
                QueueCarrier(now);
                lane = WriteMessages(carriers, now);
            }
            int room = Lanes.PacketSize(lane) - carriers.Length;
            if (room > 0 && connection.Sender.TakeHurry()) packet.Byte(Rider.Hurry);
            Answers.WriteRiders(packet, room, lane == Lanes.Sure, now);
            Frame.AppendBehindRiders(packet, carriers, Terms.Version);
            return lane;
        }

        void QueueCarrier(TimeSpan now)
        {
            int? loss = receiver.Loss.Report;
            receiver.Loss.Report = null;
            if (loss != null) Replies.Var(loss.Value).As(Kind.Loss);
            else if (now - pingedAt >= measuringGap && !(now - connection.RoundTrip.SampledAt < measuringGap) && Answers.Deadline <= now) Ping(now);
            else Replies.As(Kind.Empty);
        }

        void TakeControl(Frame frame, TimeSpan now)
        {
            frame.VerifyControl(Inbound);
            Heard(now);
            var body = new Reader(frame.Body);
            if (Terms.Version == 1 && frame.First > (byte)Kind.Close)
            {
                Stats.Drop(DropReason.UnknownKind);
                return;
            }
            switch ((Kind)frame.First)
            {
                case Kind.Ack:
                    TakeAck(Wire.Stream(ref body), Wire.Number(ref body), 62, TimeSpan.Zero, now);
                    break;
                case Kind.Part:
                    receiver.TakePart(Part.Read(ref body), now);
                    break;
                case Kind.Probe:
                    receiver.AnswerProbe(Wire.Stream(ref body), Wire.Number(ref body), Wire.Number(ref body));
                    break;
                case Kind.ReceiptProbe:
                    SendReceipt(Wire.Number(ref body));
                    break;
                case Kind.Receipt:
                    connection.Sender.TakeReceipt(Receipt.Read(ref body, Terms.Version), now);
                    break;
                case Kind.Ping:
                    Replies.Var(Wire.Number(ref body)).As(Kind.Pong);
                    break;
                case Kind.Pong:
                    long age = Stamp(now) - Wire.Number(ref body);
                    if (age >= 0 && age < Limits.Silence.TotalMilliseconds) connection.RoundTrip.Add(TimeSpan.FromMilliseconds(age), now);
                    break;
                case Kind.Close:
                    string reason = Encoding.UTF8.GetString(body.Take((ulong)body.Var(0, Wire.MaxCloseReason, "the length of a reason")).ToArray());
                    throw TickdeltaException.ClosedWith(ErrorCause.PeerClosed, reason);
                case Kind.Restart:
                    bool isNew = blocks.TakeRestart(Wire.Number(ref body), Wire.Number(ref body), now);
                    if (isNew) Answers.Restarted(now);
                    break;
                case Kind.Piece:
                    blocks.TakePiece(Wire.Number(ref body), body.Rest(), now);
                    break;
                case Kind.Shard:
                    receiver.TakeShard(Shard.Read(ref body), now);
                    break;
                case Kind.Inputs:
                    receiver.TakeInputs(Wire.Stream(ref body), body.Var(1, Wire.MaxNumber, "the first input"), body.Rest(), now);
                    break;
                case Kind.CloseStream:
                    receiver.CloseStream(Wire.Stream(ref body), Wire.Number(ref body));
                    break;
                case Kind.Loss:
                    body.Var(0, byte.MaxValue, "the loss");
                    break;
                case Kind.PartAck:
                case Kind.Resync:
                case Kind.Holdings:
                case Kind.StreamClosed:
                case Kind.Empty:
                    // All but the last serve a sender that keeps baselines, repairs parts or closes streams.
                    break;
                default:
                    Stats.Drop(DropReason.UnknownKind);
                    break;
            }
        }

        void TakeRiders(Slice riders, TimeSpan now)
        {
            for (var reader = new Reader(riders); reader.Left > 0;)
            {
                Rider rider = Rider.Read(reader.Byte(), ref reader);
                uint delay = rider.Packed >> Rider.TargetBits;
                TimeSpan? held = delay == Rider.UnknownDelay ? (TimeSpan?)null : TimeSpan.FromMilliseconds(Rider.DelayUnit * delay);
                if (rider.Kind == Rider.Hurry) Answers.Hurry(now);
                else if (rider.Kind == Rider.Receipt) connection.Sender.TakeShortReceipt(rider.Packed, now);
                else TakeAck(rider.Stream, rider.Packed, Rider.TargetBits, held, now);
            }
        }

        void TakeAck(ushort stream, long target, int bits, TimeSpan? delay, TimeSpan now)
        {
            bool isKnown = connection.Datagrams.TakeAck(stream, target, bits, delay, now);
            if (!isKnown && Terms.Version > 1) throw TickdeltaException.Malformed($"an ack names stream {stream}, on which nothing was sent");
        }
    }
}
