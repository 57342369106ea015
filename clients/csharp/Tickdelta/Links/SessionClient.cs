using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>
    /// A connection that comes back by itself, to a server of the Go package session. It notices a break, dials again, proves who it
    /// is, and re-attaches its endpoint. Once a frame call <see cref="Receive"/>, use <see cref="Endpoint"/>, and call <see cref="Transmit"/>.
    /// </summary>
    public sealed class SessionClient
    {
        const int FarewellCopies = 3, MostRefusals = 16;

        // A few messages that are no answer may be damaged datagrams, or left over from an earlier channel.
        const int MostStrays = 3;

        static readonly TimeSpan probeAfter = TimeSpan.FromMilliseconds(1650), probeGap = TimeSpan.FromMilliseconds(230), timeout = TimeSpan.FromMilliseconds(2750);
        static readonly TimeSpan greetingGap = TimeSpan.FromMilliseconds(250);

        // Only a channel that has lasted this long ends the pauses, or a server that drops each one would be dialled without rest.
        static readonly TimeSpan steadyAfter = TimeSpan.FromSeconds(5);

        readonly Func<IChannel> dial;
        readonly Action<ArraySegment<byte>> take;
        readonly byte[] token = new byte[Greeting.TokenSize];
        readonly Random jitter = new Random((int)Randomness.Draw());
        readonly Queue<TickdeltaException> refusals = new Queue<TickdeltaException>();
        readonly TimeSpan window;
        IChannel channel;
        Greeting greeting;
        Phase phase;
        TimeSpan time, dialAt, dialledAt, attachedAt, heardAt, askAt;
        TimeSpan? packetAt;
        int failures, pauses, strays;
        bool hadPacket, isBroken;

        /// <summary>Makes a client that dials at its first <see cref="Receive"/>.</summary>
        /// <param name="dial">Starts a new channel to the server, without waiting for it.</param>
        /// <param name="config">Sets up the endpoint. Its lanes hold until a channel has opened.</param>
        /// <param name="window">The longest break that it survives, in place of <see cref="Limits.Silence"/>: a minute, as on the server.</param>
        public SessionClient(Func<IChannel> dial, Config config = null, TimeSpan? window = null)
        {
            if (dial == null) throw new ArgumentNullException(nameof(dial));
            this.dial = dial;
            this.window = window ?? TimeSpan.FromMinutes(1);
            take = Take;
            Endpoint = new Endpoint((config ?? new Config()).ForSession(this.window));
        }

        enum Phase { Dialling, Greeting, Attached, Failed }

        /// <summary>The link has broken. What the game sends waits in the endpoint.</summary>
        public event Action Broke;

        /// <summary>The server is heard again.</summary>
        public event Action Resumed;

        /// <summary>A packet was refused, and the connection goes on. A frame reports 16 at most, but <see cref="Stats"/> counts all.</summary>
        public event Action<TickdeltaException> PacketRefused;

        /// <summary>Gives and takes the game's messages. Its Error says why the session has ended.</summary>
        public Endpoint Endpoint { get; }

        /// <summary>Whether there is a link now.</summary>
        public bool Connected => Endpoint.Connected && !isBroken;

        /// <summary>Dials if need be, and handles all that has arrived. After the end it does nothing.</summary>
        public void Receive(TimeSpan now)
        {
            if (now > time) time = now;
            packetAt = packetAt ?? time;
            if (Endpoint.Error != null) return;
            if (channel == null && time >= dialAt) Dial();
            channel?.Receive(take);
            if (channel != null && HasFailed()) Detach();
            if (time - packetAt >= window) Endpoint.End(ErrorCause.PeerGone, $"the server could not be reached for {window.TotalSeconds} s");

            // Handlers run here and not within the transport, so that they may close the session, and the transport swallows no exception of theirs.
            while (refusals.Count > 0)
            {
                TickdeltaException refusal = refusals.Dequeue();
                PacketRefused?.Invoke(refusal);
            }
            if (Endpoint.Error != null) return;
            bool wasBroken = isBroken;
            isBroken = hadPacket && (phase != Phase.Attached || packetAt < dialledAt);
            if (isBroken != wasBroken) (isBroken ? Broke : Resumed)?.Invoke();
        }

        /// <summary>Sends what is due.</summary>
        public void Transmit(TimeSpan now)
        {
            if (now > time) time = now;
            if (channel == null) return;
            if (channel.State == ChannelState.Open && Endpoint.Error == null)
            {
                if (phase == Phase.Attached) SendPackets();
                else if (phase != Phase.Failed) Greet();
            }
            channel.Flush();
            if (Endpoint.Error != null) HangUp();
        }

        /// <summary>Quits, so that the server frees the player's place at once. It drops what is still untaken, and may be called again.</summary>
        public void Close() => CloseWith("");

        /// <summary>Does what <see cref="Close"/> does, and gives the server up to 118 bytes of a reason.</summary>
        public void CloseWith(string reason)
        {
            Endpoint.CloseWith(reason);
            if (channel != null) HangUp();
        }

        void Dial()
        {
            dialAt = time + Pause();
            channel = dial();
            greeting = new Greeting();
            strays = 0;
            phase = Phase.Dialling;
            dialledAt = askAt = time;
        }

        TimeSpan Pause() => TimeSpan.FromSeconds(Math.Min(0.1 * (1 << Math.Min(pauses, 4)), 1) * (0.5 + jitter.NextDouble() / 2));

        bool HasFailed()
        {
            if (phase == Phase.Failed || channel.State == ChannelState.Closed) return true;
            return phase == Phase.Attached ? time - heardAt >= timeout : time - dialledAt >= TimeSpan.FromSeconds(Math.Min(1.5 + failures, 5));
        }

        void Detach()
        {
            bool hadWorked = phase == Phase.Attached && packetAt >= dialledAt;
            bool hadLasted = hadWorked && time - attachedAt >= steadyAfter;
            dialAt = hadLasted ? time : time + Pause();
            pauses = hadLasted ? 0 : pauses + 1;
            failures = hadWorked ? 0 : failures + 1;
            Drop();
        }

        void Drop()
        {
            channel.Dispose();
            channel = null;
            phase = Phase.Dialling;
        }

        void HangUp()
        {
            for (Endpoint.Packets packets = Endpoint.Outgoing(time); phase == Phase.Attached && channel.State == ChannelState.Open && packets.MoveNext();)
            {
                channel.Send(packets.Current.Lane, packets.Current.Bytes);

                // A reliable lane may not outlive its channel, and the server would then wait for the player to come back.
                for (int i = 0; i < FarewellCopies && packets.Current.Bytes.Count <= channel.Lanes.Unreliable; i++) channel.Send(Lane.Unreliable, packets.Current.Bytes);
            }
            channel.Flush();
            Drop();
        }

        void Greet()
        {
            if (time < askAt) return;
            channel.Send(channel.Lanes.Sure, greeting.Greet(new Slice(token)).Segment);
            phase = Phase.Greeting;
            askAt = channel.Lanes.Reliable == 0 ? time + greetingGap : TimeSpan.MaxValue;
        }

        void SendPackets()
        {
            for (Endpoint.Packets packets = Endpoint.Outgoing(time); !channel.IsFull && packets.MoveNext();) channel.Send(packets.Current.Lane, packets.Current.Bytes);
            if (time - heardAt < probeAfter || time < askAt) return;
            channel.Send(channel.Lanes.Quick, greeting.Signal(Greeting.Probe).Segment);
            askAt = time + probeGap;
        }

        void Take(ArraySegment<byte> message)
        {
            Slice bytes = Slice.Of(message);
            if (Endpoint.Error != null) return;
            if (phase != Phase.Attached)
            {
                if (phase == Phase.Greeting && greeting.IsAnswer(bytes)) TakeAnswer(bytes);
                else if (Greeting.IsStray(bytes)) NoteStray();
                return;
            }
            heardAt = time;
            byte? kind = greeting.KindOf(bytes);
            if (kind == Greeting.Probe) channel.Send(channel.Lanes.Quick, greeting.Signal(Greeting.Alive).Segment);
            if (kind != null) return;
            hadPacket = true;
            packetAt = time;
            TickdeltaException refusal = Endpoint.Handle(message, time);
            if (refusal != null && Endpoint.Error == null && refusals.Count < MostRefusals) refusals.Enqueue(refusal);
        }

        void NoteStray()
        {
            strays++;
            // A session that has worked keeps trying, as its server may yet come back.
            if (strays > MostStrays && !hadPacket) Endpoint.End(ErrorCause.Incompatible, "the server does not answer as session.Listen does");
        }

        void TakeAnswer(Slice answer)
        {
            byte? verdict = greeting.KindOf(answer);
            phase = verdict == Greeting.Welcome ? Phase.Attached : Phase.Failed;
            Greeting.TokenOf(answer).CopyTo(token, 0);
            if (verdict == Greeting.Welcome)
            {
                attachedAt = heardAt = askAt = time;
                Endpoint.Reattach(channel.Lanes, time);
                Endpoint.Connect();
            }
            else if (verdict == Greeting.Full)
            {
                Endpoint.End(ErrorCause.ServerFull, "the server has no room for another session");
            }
            else if (verdict == Greeting.OtherVersion)
            {
                Endpoint.End(ErrorCause.Incompatible, "the server lacks version 1 of sessions");
            }
            else if (hadPacket)
            {
                // Without a packet there was no session yet, and the zeros that have replaced the token ask for a new one.
                Endpoint.End(ErrorCause.SessionRefused, "the server has ended the session, or has restarted");
            }
        }
    }
}
