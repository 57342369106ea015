using System;
using System.Text;

namespace Tickdelta
{
    /// <summary>All that holds between one pair of instance ids. It routes their messages.</summary>
    internal sealed class Session
    {
        static readonly TimeSpan keepAlive = TimeSpan.FromSeconds(1);

        // Messages of the session before may still be on their way for this long.
        static readonly TimeSpan stragglerTime = TimeSpan.FromSeconds(1);

        readonly Connection connection;
        readonly Receiver receiver;
        readonly TimeSpan openedAt;
        TimeSpan pingAt;
        TimeSpan? confirmedAt;

        public Session(Connection connection, Direction outbound, Terms terms, TimeSpan now)
        {
            this.connection = connection;
            Outbound = outbound;
            Inbound = new Direction(outbound.To, outbound.From);
            Terms = terms;
            Replies = new Replies(outbound, Stats);
            receiver = new Receiver(this);
            openedAt = now;
            Ping(now);
        }

        public Direction Outbound { get; }

        public Direction Inbound { get; }

        public Terms Terms { get; }

        public Replies Replies { get; }

        /// <summary>Whether a message has passed its checksum, which shows that the peer has the session too.</summary>
        public bool Confirmed => confirmedAt != null;

        public Limits Limits => connection.Limits;

        public Stats Stats => connection.Stats;

        public Inbox Inbox => connection.Inbox;

        public Func<Message, bool> InstallHook => connection.InstallHook;

        public long QueuedMemory => connection.QueuedMemory;

        public long Memory => receiver.Memory;

        public TimeSpan? Deadline => Replies.Any ? TimeSpan.MinValue
            : Times.Earlier(Times.Earlier(pingAt, receiver.Deadline), Confirmed ? connection.Sender.Deadline(Terms) : null);

        public long Stamp(TimeSpan now) => (now - openedAt).Ticks / TimeSpan.TicksPerMillisecond + 1;

        public void Heard(TimeSpan now)
        {
            confirmedAt = confirmedAt ?? now;
            connection.Heard(now);
        }

        public bool ExpectsStragglers(TimeSpan now) => now - confirmedAt < stragglerTime;

        public void Refuse(TickdeltaException error) => connection.Refuse(error);

        public void Ping(TimeSpan now)
        {
            Replies.Var(Stamp(now)).As(Kind.Ping);
            pingAt = now + keepAlive;
        }

        public void Shed(TimeSpan now) => receiver.Shed(Limits.Memory - QueuedMemory, now);

        public void Take(Frame frame, TimeSpan now)
        {
            if (frame.IsSnapshot)
            {
                receiver.TakeSnapshot(frame, now);
                return;
            }
            frame.VerifyControl(Inbound);
            Heard(now);
            var body = new Reader(frame.Body);
            switch ((Kind)frame.First)
            {
                case Kind.Part:
                    receiver.TakePart(Part.Read(ref body), now);
                    break;
                case Kind.Probe:
                    receiver.AnswerProbe(Wire.Stream(ref body), Wire.Number(ref body), Wire.Number(ref body));
                    break;
                case Kind.ReceiptProbe:
                    receiver.SendReceipt(Wire.Number(ref body));
                    break;
                case Kind.Receipt:
                    long taken = Wire.Number(ref body);
                    connection.Sender.TakeReceipt(taken, taken + Wire.Number(ref body), Wire.Number(ref body), now);
                    break;
                case Kind.Ping:
                    Replies.Var(Wire.Number(ref body)).As(Kind.Pong);
                    break;
                case Kind.Close:
                    Slice reason = body.Take((ulong)body.Var(0, Wire.MaxCloseReason, "the length of a reason"));
                    throw new TickdeltaException(ErrorCause.PeerClosed, Encoding.UTF8.GetString(reason.ToArray()));
                case Kind.Ack:
                case Kind.PartAck:
                case Kind.Resync:
                case Kind.Holdings:
                case Kind.Pong:
                    // These serve a sender that keeps baselines or measures round trips.
                    break;
                default:
                    Stats.Drop(DropReason.UnknownKind);
                    break;
            }
        }

        public bool TryWrite(Writer packet, Lanes lanes, TimeSpan now, out Lane lane)
        {
            receiver.Flush(now);
            if (now >= pingAt && !Replies.Any) Ping(now);
            lane = lanes.Quick;
            if (!Replies.TryWrite(packet, lanes.PacketSize(lane)))
            {
                lane = lanes.Sure;
                if (!Confirmed || !connection.Sender.TryWrite(packet, lanes.PacketSize(lane), this, now)) return false;
            }
            pingAt = now + keepAlive;
            return true;
        }
    }
}
