using System;
using System.Collections.Generic;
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
        readonly Dictionary<ushort, Playout> playouts = new Dictionary<ushort, Playout>();
        Session session;
        TimeSpan? heardAt;
        bool calling;
        int warmBytes;

        // The messages that tell the peer of the end, while they have yet to leave.
        readonly Ring<Slice> farewells = new Ring<Slice>();

        // The first message of the present packet that was refused.
        TickdeltaException refusal;

        public Connection(Config config)
        {
            if (config.Limits == null || config.Lanes == null) throw new ArgumentException("Limits and Lanes cannot be null", nameof(config));
            Limits = config.Limits.CheckedCopy();
            Lanes = config.Lanes;
            InstallHook = config.Install;
            offer = Offer.Of(config, Limits);
            handshake = new Handshake(offer, config.InstanceIds);
            Inbox = new Inbox(Limits, Stats);
            Sender = new Sender(Limits, Stats, RoundTrip);
            Datagrams = new Datagrams(Limits, Stats, RoundTrip);
            Outbox = new Outbox(offer, Limits, Stats, Sender, Datagrams);
        }

        public Limits Limits { get; }

        public Stats Stats { get; } = new Stats();

        public Inbox Inbox { get; }

        public Sender Sender { get; }

        public Datagrams Datagrams { get; }

        public Outbox Outbox { get; }

        public RoundTrip RoundTrip { get; } = new RoundTrip();

        public Lanes Lanes { get; private set; }

        /// <summary>Null without a session.</summary>
        public Terms Terms => session?.Terms;

        public Func<Message, bool> InstallHook { get; }

        /// <summary>Why the connection has ended, or null.</summary>
        public TickdeltaException Ending { get; private set; }

        public bool Connected => session != null && session.Confirmed;

        /// <summary>The size of what waits for either game. Of that, only held snapshots are ever given up.</summary>
        public long QueuedMemory => Inbox.Memory + Sender.Pool.Lent + Datagrams.Pool.Lent;

        public long Memory => QueuedMemory + (session?.Memory ?? 0);

        /// <summary>The latest time that the game has passed. It never goes back.</summary>
        public TimeSpan Now { get; private set; }

        public TimeSpan? Deadline
        {
            get
            {
                if (Ending != null) return farewells.Count > 0 ? Now : (TimeSpan?)null;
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
            Lanes = newLanes;
            handshake.Reattach(Now);
            Sender.Reattach(Now);
            Datagrams.Reattach(Now);
            session?.Ping(Now);
        }

        public void Send(Way way, ushort stream, uint tick, Slice message)
        {
            if (Ending != null) throw Ending;
            Outbox.Add(way, stream, tick, message, Lanes, Terms);
            session?.Shed(Now);
        }

        public void WarmUp(int bytes)
        {
            warmBytes = bytes;
            packet.Reserve(Lanes.Largest);
            Inbox.Pool.WarmUp(bytes, 16);
            Sender.Pool.WarmUp(Math.Min(bytes, Inputs.MaxSize), 128);
            Datagrams.Pool.WarmUp(Math.Min(bytes, Inputs.MaxSize), Inputs.MaxCount + 1);
            Sender.WarmUp(bytes);
            session?.WarmUp(bytes);
            foreach (Playout playout in playouts.Values) playout.WarmUp(bytes);
        }

        public Playout PlayoutOf(ushort stream, double tickRate)
        {
            if (playouts.TryGetValue(stream, out Playout playout)) return playout;
            playout = playouts[stream] = new Playout(tickRate, RoundTrip, Limits.Memory / 4);
            if (warmBytes > 0) playout.WarmUp(warmBytes);
            return playout;
        }

        public void Installed(Message message)
        {
            Stats.Installed++;
            Stats.InstalledBytes += message.Bytes.Count;
            if (message.Delivery == Delivery.Latest && playouts.TryGetValue(message.Stream, out Playout playout)) playout.Add(message.Tick, Slice.Of(message.Bytes), Now);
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
                    Take(bytes, ref reader);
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
            if (handshake.Outbound.From != 0 && reason.Cause != ErrorCause.PeerClosed) QueueFarewell();
            session = null;
            handshake.Stop();
            Sender.Abandon();
        }

        public bool TryTakePacket(out Packet taken)
        {
            if (session != null && session.TrustsSilence) Heard(Now);
            if (calling && heardAt == null) heardAt = Now;
            if (Ending == null && Now - heardAt >= Limits.Silence) End(new TickdeltaException(ErrorCause.PeerGone, $"nothing was heard for {Limits.Silence.TotalSeconds} s"));
            if (Ending == null && Sender.IsStalled(Now)) End(new TickdeltaException(ErrorCause.Stalled, $"the peer installed nothing for {Limits.Stall.TotalSeconds} s"));

            packet.Clear();
            Lane lane = Lanes.Quick;
            bool written = handshake.TryWrite(packet, Lanes.PacketSize(lane), Now)
                || (session != null ? session.TryWrite(packet, Now, out lane) : TryWriteFarewell(out lane));
            taken = new Packet(lane, packet.Written);
            if (written) Stats.SentPackets++;
            Stats.SentBytes += packet.Length;
            return written;
        }

        void Take(Slice bytes, ref Reader reader)
        {
            Frame frame = session == null ? ReadEitherVersion(bytes, ref reader) : Frame.Read(bytes, ref reader, session.Terms.Version);
            if (frame.First == (byte)Kind.Hello)
            {
                TakeHello(frame);
            }
            else if (session != null)
            {
                session.Take(frame, Now);
            }
            else
            {
                Stats.Drop(DropReason.NoSession);
                reader.Rest();
            }
        }

        static Frame ReadEitherVersion(Slice bytes, ref Reader reader)
        {
            Reader start = reader;
            try
            {
                return Frame.Read(bytes, ref reader, Wire.NewestVersion);
            }
            catch (TickdeltaException)
            {
                reader = start;
                return Frame.Read(bytes, ref reader, 1);
            }
        }

        void TakeHello(Frame frame)
        {
            frame.VerifyControl(default(Direction));
            Handshake.Outcome outcome = handshake.Take(frame.Body, Now, out Offer peer);
            if (outcome == Handshake.Outcome.FromPresentPeer) session.Ping(Now);
            if (outcome != Handshake.Outcome.Open) return;

            var terms = new Terms(offer, peer, Limits);
            bool interrupted = false;
            if (Connected) interrupted = Outbox.Abandon() | Inbox.Arrived > 0;
            else Outbox.CheckQueued(terms);
            Inbox.StartSession();
            heardAt = Now;
            session = new Session(this, handshake.Outbound, terms, Now);
            Sender.StartSession(session);
            Datagrams.StartSession();
            if (warmBytes > 0) WarmUp(warmBytes);
            if (interrupted) throw new TickdeltaException(ErrorCause.PeerRestarted, "the peer lost its state, and messages may be missing");
        }

        void QueueFarewell()
        {
            byte[] reason = Encoding.UTF8.GetBytes(Ending.Reason ?? Ending.Message);
            int length = Math.Min(reason.Length, Wire.MaxCloseReason);
            while (length < reason.Length && (reason[length] & 0xC0) == 0x80) length--;
            Writer body = new Writer(), close = new Writer();
            body.Sized(new Slice(reason, 0, length));
            handshake.Outbound.WriteControl(close, Kind.Close, body.Written);
            session?.QueueLastAnswers(farewells, Now);
            farewells.Enqueue(close.Written);
        }

        bool TryWriteFarewell(out Lane lane)
        {
            lane = Lanes.Sure;
            // A SessionClient repeats these packets as datagrams, so they must fit either lane.
            int size = Math.Min(Lanes.PacketSize(lane), Lanes.PacketSize(Lanes.Quick));
            while (farewells.Count > 0 && packet.Length + farewells.At(0).Length <= size) packet.Bytes(farewells.Dequeue());
            return packet.Length > 0;
        }
    }

    internal static class Times
    {
        /// <summary>Returns the earlier of two deadlines, where null is never.</summary>
        public static TimeSpan? Earlier(TimeSpan? a, TimeSpan? b) => a == null || b < a ? b : a;
    }
}
