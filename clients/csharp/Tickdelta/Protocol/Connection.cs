using System;
using System.Text;

namespace Tickdelta
{
    /// <summary>The life of a connection: from the handshake, through one session after another, to its end.</summary>
    internal sealed class Connection
    {
        readonly Offer offer;
        readonly Handshake handshake;
        readonly Writer packet = new Writer();
        readonly Ring<TimeSpan> recentErrors = new Ring<TimeSpan>();
        Lanes lanes;
        Session session;
        TimeSpan? heardAt;
        bool calling, farewellDue;

        // The first message of the present packet that was refused.
        TickdeltaException refusal;

        public Connection(Config config)
        {
            if (config.Limits == null || config.Lanes == null) throw new ArgumentException("Limits and Lanes cannot be null", nameof(config));
            Limits = config.Limits.CheckedCopy();
            lanes = config.Lanes;
            InstallHook = config.Install;
            offer = Offer.Of(config, Limits);
            handshake = new Handshake(offer, config.InstanceIds);
            Inbox = new Inbox(Limits, Stats);
            Sender = new Sender(Limits, Stats);
        }

        public Limits Limits { get; }

        public Stats Stats { get; } = new Stats();

        public Inbox Inbox { get; }

        public Sender Sender { get; }

        public Func<Message, bool> InstallHook { get; }

        /// <summary>Why the connection has ended, or null.</summary>
        public TickdeltaException Ending { get; private set; }

        public bool Connected => session != null && session.Confirmed;

        /// <summary>The size of what is never given up.</summary>
        public long QueuedMemory => Inbox.Memory + Sender.Memory;

        public long Memory => QueuedMemory + (session?.Memory ?? 0);

        /// <summary>The latest time that the game has passed. It never goes back.</summary>
        public TimeSpan Now { get; private set; }

        public TimeSpan? Deadline
        {
            get
            {
                if (Ending != null) return farewellDue ? Now : (TimeSpan?)null;
                TimeSpan? due = Times.Earlier(Times.Earlier(handshake.Deadline, session?.Deadline), heardAt + Limits.Silence);
                return due < Now ? Now : due;
            }
        }

        public void Advance(TimeSpan now)
        {
            if (now > Now) Now = now;
        }

        public void Connect()
        {
            calling = true;
            handshake.Call();
        }

        public void Reattach(Lanes newLanes)
        {
            if (Ending != null) throw Ending;
            lanes = newLanes;
            handshake.Reattach(Now);
            Sender.Reattach(Now);
            session?.Ping(Now);
        }

        public void Send(ushort stream, Slice message)
        {
            if (Ending != null) throw Ending;
            if (lanes.Reliable == 0) throw new InvalidOperationException("Send needs a reliable lane");
            foreach (Offer.Entry entry in offer.ListOf(stream))
            {
                if (entry.Codec.Schema == null) continue;
                throw new TickdeltaException(ErrorCause.Format, $"stream {stream} has the codec {entry.Name}, and this client sends no entities: give it one without a schema");
            }
            Sender.Add(stream, message, session?.Terms);
            session?.Shed(Now);
        }

        public void Heard(TimeSpan now)
        {
            heardAt = now;
            handshake.Heard(now);
        }

        public TickdeltaException Handle(Slice bytes)
        {
            if (Ending != null) return Ending;
            Stats.ReceivedPackets++;
            Stats.ReceivedBytes += bytes.Length;
            refusal = null;
            var reader = new Reader(bytes);
            do
            {
                try
                {
                    Take(Frame.Read(bytes, ref reader));
                }
                catch (TickdeltaException error)
                {
                    Refuse(error);
                    if (error.Cause == ErrorCause.Malformed || error.Cause == ErrorCause.Checksum) reader.Rest();
                }
                session?.Shed(Now);
            }
            while (reader.Left > 0 && Ending == null);
            return Ending ?? refusal;
        }

        /// <summary>Notes why a message was refused, and ends the connection if that follows from it.</summary>
        public void Refuse(TickdeltaException error)
        {
            bool mayBeOfOldSession = error.Cause == ErrorCause.Checksum && session != null;
            if (mayBeOfOldSession && !session.Confirmed)
            {
                Stats.Drop(DropReason.NoSession);
                return;
            }
            refusal = refusal ?? error;
            if (error.Cause >= ErrorCause.Closed)
            {
                End(error);
            }
            else if (error.Cause != ErrorCause.Refused && error.Cause != ErrorCause.Memory)
            {
                Stats.Errors++;
                if (mayBeOfOldSession && session.ExpectsStragglers(Now)) return;
                while (recentErrors.Count > 0 && Now - recentErrors.At(0) >= Limits.ErrorWindow) recentErrors.Dequeue();
                recentErrors.Enqueue(Now);
                if (recentErrors.Count > Limits.Errors) End(new TickdeltaException(ErrorCause.Misbehaving, $"more than {Limits.Errors} bad messages", error));
            }
        }

        public void End(TickdeltaException reason)
        {
            if (Ending != null) return;
            Ending = reason;
            farewellDue = handshake.Outbound.From != 0 && reason.Cause != ErrorCause.PeerClosed;
            session = null;
            handshake.Stop();
            Sender.Abandon();
        }

        public bool TryTakePacket(out Packet taken)
        {
            if (calling && heardAt == null) heardAt = Now;
            if (Ending == null && Now - heardAt >= Limits.Silence) End(new TickdeltaException(ErrorCause.PeerGone, $"nothing was heard for {Limits.Silence.TotalSeconds} s"));
            if (Ending == null && Sender.IsStalled(Now)) End(new TickdeltaException(ErrorCause.Stalled, $"the peer installed nothing for {Limits.Stall.TotalSeconds} s"));

            packet.Clear();
            Lane lane = lanes.Quick;
            bool written = handshake.TryWrite(packet, lanes.PacketSize(lane), Now)
                || (session != null ? session.TryWrite(packet, lanes, Now, out lane) : TryWriteFarewell(out lane));
            taken = new Packet(lane, packet.Written);
            if (written) Stats.SentPackets++;
            Stats.SentBytes += packet.Length;
            return written;
        }

        void Take(Frame frame)
        {
            if (frame.First == (byte)Kind.Hello) TakeHello(frame);
            else if (session != null) session.Take(frame, Now);
            else Stats.Drop(DropReason.NoSession);
        }

        void TakeHello(Frame frame)
        {
            frame.VerifyControl(default(Direction));
            Handshake.Outcome outcome = handshake.Take(frame.Body, Now, out Offer peer);
            if (outcome == Handshake.Outcome.FromPresentPeer) session.Ping(Now);
            if (outcome != Handshake.Outcome.Open) return;

            var terms = new Terms(offer, peer);
            bool interrupted = false;
            if (Connected) interrupted = Sender.Abandon() | Inbox.Arrived > 0;
            else Sender.CheckQueued(terms);
            Inbox.StartSession();
            heardAt = Now;
            session = new Session(this, handshake.Outbound, terms, Now);
            if (interrupted) throw new TickdeltaException(ErrorCause.PeerRestarted, "the peer lost its state, and messages may be missing");
        }

        bool TryWriteFarewell(out Lane lane)
        {
            lane = lanes.Sure;
            if (!farewellDue) return false;
            farewellDue = false;

            // In ASCII, any cut leaves valid UTF-8.
            byte[] reason = Encoding.ASCII.GetBytes(Ending.Message);
            var body = new Writer();
            body.Sized(new Slice(reason, 0, Math.Min(reason.Length, Wire.MaxCloseReason)));
            handshake.Outbound.WriteControl(packet, Kind.Close, body.Written);
            return true;
        }
    }

    internal static class Times
    {
        /// <summary>Returns the earlier of two deadlines, where null is never.</summary>
        public static TimeSpan? Earlier(TimeSpan? a, TimeSpan? b) => a == null || b < a ? b : a;
    }
}
