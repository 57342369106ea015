using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>How the game sends on a stream. Its first message fixes that.</summary>
    internal enum Way { Send, SendInput, Post, Publish }

    /// <summary>Sends what may be lost or replaced: inputs, datagrams and states, each uncoded and within one packet.</summary>
    internal sealed class Datagrams
    {
        static readonly TimeSpan inputLifetime = TimeSpan.FromSeconds(1), longestInputGap = TimeSpan.FromMilliseconds(300), longestRepeatGap = TimeSpan.FromSeconds(2);
        static readonly TimeSpan ackWait = TimeSpan.FromMilliseconds(110), reliableAckWait = TimeSpan.FromMilliseconds(510);

        readonly List<Stream> streams = new List<Stream>();
        readonly Inputs inputs = new Inputs();
        readonly Writer body = new Writer();
        readonly Limits limits;
        readonly Stats stats;
        readonly RoundTrip roundTrip;

        public Datagrams(Limits limits, Stats stats, RoundTrip roundTrip)
        {
            this.limits = limits;
            this.stats = stats;
            this.roundTrip = roundTrip;
            Pool = new Pool(limits.QueueBytes);
        }

        public Pool Pool { get; }

        public TimeSpan? Deadline
        {
            get
            {
                TimeSpan? due = null;
                foreach (Stream stream in streams) due = Times.Earlier(due, stream.Deadline);
                return due;
            }
        }

        /// <summary>The largest message that fits a packet.</summary>
        public static int Largest(Way way, Lanes lanes)
        {
            int room = lanes.PacketSize(lanes.Quick) - Wire.MaxHeader;
            return way == Way.SendInput ? Math.Min(Inputs.MaxSize, room * 8 / 9) : room;
        }

        public bool HasRoom(int length) => Pool.Lent == 0 || Pool.Lent + length + Pool.Overhead <= limits.QueueBytes;

        public void Add(ushort id, Way way, uint tick, Slice bytes)
        {
            Stream stream = Find(id);
            if (stream == null) streams.Add(stream = new Stream { Id = id, Way = way });
            if (way == Way.Publish && stream.Queue.Count > 0) Retire(stream, null);
            if (way == Way.SendInput && stream.Queue.Count == Inputs.MaxCount) Retire(stream, DropReason.Unacked);
            stream.Queue.Enqueue(new Entry { Tick = tick, Bytes = Pool.Copy(bytes) });
            stream.RepeatGap = TimeSpan.Zero;
            if (way != Way.Publish) return;
            stream.StateTick = tick;
            stream.State.Clear();
            stream.State.Bytes(bytes);
        }

        /// <summary>Starts over for a new peer, who needs the latest states and nothing else that was sent.</summary>
        public void StartSession()
        {
            foreach (Stream stream in streams)
            {
                while (stream.Sent > 0 && stream.Way != Way.Publish) Retire(stream, DropReason.Unacked);
                if (stream.Way == Way.Publish && stream.Queue.Count == 0) stream.Queue.Enqueue(new Entry { Tick = stream.StateTick, Bytes = Pool.Copy(stream.State.Written) });
                stream.Sent = 0;
                stream.Front = 1;
            }
        }

        public void Reattach(TimeSpan now)
        {
            foreach (Stream stream in streams)
            {
                if (stream.Sent > 0) stream.RepeatAt = now;
            }
        }

        /// <summary>Takes an ack, of which only some low bits may be known. It returns false if nothing was sent on the stream.</summary>
        public bool TakeAck(ushort id, long target, int bits, TimeSpan? delay, TimeSpan now)
        {
            Stream stream = Find(id);
            if (stream == null) return false;
            long index = target - stream.Front & (1L << bits) - 1;
            if (index >= stream.Sent) return true;
            if (delay != null && stream.RepeatGap == TimeSpan.Zero) roundTrip.Add(now - stream.Queue.At((int)index).SentAt - delay.Value, now);
            for (; index >= 0; index--) Retire(stream, null);
            return true;
        }

        /// <summary>Adds what is due to a packet for the quick lane, as far as it fits.</summary>
        public void Write(Writer packet, Session session, TimeSpan now)
        {
            Lanes lanes = session.Lanes;
            foreach (Stream stream in streams)
            {
                if (!(stream.Deadline <= now)) continue;
                Expire(stream, Math.Min(Largest(stream.Way, lanes), session.Terms.Snapshot), now);
                int room = lanes.PacketSize(lanes.Quick) - Wire.MaxHeader;
                if (stream.Way == Way.SendInput && session.Terms.Version > 1) WriteInputs(packet, room, stream, session, now);
                else WriteSnapshots(packet, room, stream, session, now);
            }
        }

        Stream Find(ushort id)
        {
            foreach (Stream stream in streams)
            {
                if (stream.Id == id) return stream;
            }
            return null;
        }

        void Retire(Stream stream, DropReason? reason)
        {
            Pool.Return(stream.Queue.Dequeue().Bytes);
            stream.Front++;
            stream.Sent = Math.Max(stream.Sent - 1, 0);
            if (reason != null) stats.Drop(reason.Value);
        }

        void Expire(Stream stream, int largest, TimeSpan now)
        {
            while (stream.Way == Way.SendInput && stream.Sent > 0 && now - stream.Queue.At(0).SentAt >= inputLifetime) Retire(stream, DropReason.Unacked);

            // The lanes or the peer's limit may be smaller than when a message was queued.
            int tooLarge = stream.Queue.Count - 1;
            while (tooLarge >= 0 && stream.Queue.At(tooLarge).Bytes.Length <= largest) tooLarge--;
            for (; tooLarge >= 0; tooLarge--) Retire(stream, DropReason.Unacked);
        }

        void WriteInputs(Writer packet, int room, Stream stream, Session session, TimeSpan now)
        {
            // The oldest repeats make way for a new input.
            while (stream.Queue.Count > 0)
            {
                body.Clear();
                body.Var(stream.Id);
                body.Var(stream.Front);
                inputs.Start();
                int count = 0;
                for (int fitting = 0; count < stream.Queue.Count; count++, fitting = body.Length)
                {
                    inputs.Write(body, stream.Queue.At(count).Tick, stream.Queue.At(count).Bytes);
                    if (count == 0 || body.Length <= room) continue;
                    body.Truncate(fitting);
                    break;
                }
                if (count <= stream.Sent && stream.Sent < stream.Queue.Count)
                {
                    Retire(stream, DropReason.Unacked);
                    continue;
                }
                if (packet.Length > 0 && packet.Length + body.Length > room) return;
                session.Outbound.WriteControl(packet, Kind.Inputs, body.Written);
                NoteSent(stream, count, session.Lanes, now);
                while (session.Lanes.Unreliable == 0 && stream.Sent > 0) Retire(stream, null);
                return;
            }
        }

        void WriteSnapshots(Writer packet, int room, Stream stream, Session session, TimeSpan now)
        {
            bool isState = stream.Way == Way.Publish;
            int version = session.Terms.Version;
            while (stream.Deadline <= now && packet.Length + stream.Queue.At(0).Bytes.Length <= room)
            {
                int contract = !isState ? (int)Delivery.Arrival : version == 1 ? SnapshotHeader.Keep : 0;

                // A base of its own lets the receiver forget the states before it.
                var header = new SnapshotHeader
                {
                    Flags = (byte)(SnapshotHeader.Always | SnapshotHeader.Full | SnapshotHeader.Raw | contract), Stream = stream.Id,
                    Target = stream.Front, Base = stream.Front, Epoch = 1, Tick = stream.Queue.At(0).Tick, Format = session.Terms.Outbound(stream.Id).Id,
                };
                header.Write(packet, session.Outbound, stream.Queue.At(0).Bytes, version, withLength: true);
                if (isState) NoteSent(stream, 1, session.Lanes, now);
                else Retire(stream, null);
            }
        }

        void NoteSent(Stream stream, int count, Lanes lanes, TimeSpan now)
        {
            TimeSpan gap = roundTrip.Timeout + (lanes.Unreliable == 0 ? reliableAckWait : ackWait);

            // One slow frame can stretch the round trip beyond the life of an input.
            if (stream.Way == Way.SendInput && gap > longestInputGap) gap = longestInputGap;
            if (count <= stream.Sent)
            {
                stats.Retries++;
                stream.RepeatGap = stream.Way == Way.Publish && stream.RepeatGap < longestRepeatGap ? stream.RepeatGap + gap : gap;
                gap = stream.RepeatGap;
            }
            for (; stream.Sent < count; stream.Sent++) stream.Queue.At(stream.Sent).SentAt = now;
            stream.RepeatAt = now + gap;
        }

        sealed class Stream
        {
            public readonly Ring<Entry> Queue = new Ring<Entry>(2 * Inputs.MaxCount);

            /// <summary>What was published last. It outlasts its ack, for a peer that restarts.</summary>
            public readonly Writer State = new Writer();
            public uint StateTick;
            public ushort Id;
            public Way Way;

            /// <summary>The number of the first in the queue.</summary>
            public long Front = 1;

            /// <summary>How many of the queue have left, and wait for an ack.</summary>
            public int Sent;

            /// <summary>The gap is zero until the newest has been repeated.</summary>
            public TimeSpan RepeatAt, RepeatGap;

            public TimeSpan? Deadline => Queue.Count > Sent ? TimeSpan.MinValue : Sent > 0 ? RepeatAt : (TimeSpan?)null;
        }

        struct Entry
        {
            public uint Tick;
            public Slice Bytes;
            public TimeSpan SentAt;
        }
    }
}
