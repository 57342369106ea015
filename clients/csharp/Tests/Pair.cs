using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickdelta.Tests
{
    /// <summary>Two endpoints on virtual time, 20 ms apart. A calls, and B's game takes what A sends.</summary>
    sealed class Pair
    {
        const ulong FirstOfA = 0xA0, FirstOfB = 0xB0;

        readonly Queue<Tuple<TimeSpan, bool, byte[]>> underWay = new Queue<Tuple<TimeSpan, bool, byte[]>>();
        readonly Random random = new Random(1);

        public Pair(Config first = null, Config second = null)
        {
            A = new Endpoint(WithIds(first, FirstOfA));
            B = new Endpoint(WithIds(second, FirstOfB));
            A.Connect();
        }

        /// <summary>The wire version that new pairs speak.</summary>
        public static int Version { get; set; } = Wire.NewestVersion;

        public Endpoint A { get; }

        public Endpoint B { get; set; }

        public TimeSpan Now { get; private set; }

        public double Loss { get; set; }

        public bool BTakes { get; set; } = true;

        public List<byte[]> TakenByB { get; } = new List<byte[]>();

        public List<ErrorCause> Errors { get; } = new List<ErrorCause>();

        /// <summary>Lets time pass. An end is asked for packets only when its deadline says so.</summary>
        public void Run(int milliseconds)
        {
            for (int i = 0; i < milliseconds; i++)
            {
                Now += TimeSpan.FromMilliseconds(1);
                while (underWay.Count > 0 && underWay.Peek().Item1 <= Now)
                {
                    var packet = underWay.Dequeue();
                    TickdeltaException error = (packet.Item2 ? B : A).Handle(new ArraySegment<byte>(packet.Item3), Now);
                    if (error != null) Errors.Add(error.Cause);
                }
                for (var messages = B.Incoming(); BTakes && messages.MoveNext();) TakenByB.Add(messages.Current.Bytes.ToArray());
                Emit(A);
                Emit(B);
            }
        }

        /// <summary>Gives one end's packets to the other at once, until so many have gone on the reliable lane.</summary>
        public void Pass(Endpoint from, int reliableWindow = int.MaxValue)
        {
            for (var packets = from.Outgoing(Now); reliableWindow > 0 && packets.MoveNext();)
            {
                if (packets.Current.Lane == Lane.Reliable) reliableWindow--;
                TickdeltaException error = (from == A ? B : A).Handle(packets.Current.Bytes, Now);
                if (error != null) Errors.Add(error.Cause);
            }
        }

        /// <summary>Gives B a control message that passes for one of A's.</summary>
        public TickdeltaException Forge(Kind kind, Slice body)
        {
            var packet = new Writer();
            new Direction(FirstOfA, FirstOfB).WriteControl(packet, kind, body);
            return B.Handle(packet.Written.Segment, Now);
        }

        /// <summary>Gives B a raw snapshot that passes for one of A's, in epoch 1.</summary>
        public TickdeltaException Forge(ushort stream, Delivery delivery, long target, Slice state)
        {
            var header = new SnapshotHeader
            {
                Flags = (byte)(0xE8 | (int)delivery), Stream = stream, Target = target, Base = 1, Epoch = 1, Format = new Format(Codec.Learned, Slice.Empty).Id,
            };
            var packet = new Writer();
            header.Write(packet, new Direction(FirstOfA, FirstOfB), state, B.WireVersion, withLength: false);
            return B.Handle(packet.Written.Segment, Now);
        }

        /// <summary>Gives B a raw Latest snapshot of version 2 that must follow so many Every messages.</summary>
        public void ForgeAfter(long order, ushort stream, long target, Slice state)
        {
            var header = new SnapshotHeader
            {
                Flags = 0xE8, Stream = stream, Target = target, Base = target, Epoch = 1, Order = order, Format = new Format(Codec.Learned, Slice.Empty).Id,
            };
            const byte standaloneRawAndKept = 0xCC;
            var packet = new Writer();
            packet.Byte(standaloneRawAndKept);
            foreach (long number in new[] { 2 * stream + 1, order, target, 0, target - 1 }) packet.Var(number);
            packet.Fixed(2, header.Format);
            packet.Var(header.Tick);
            packet.Fixed(4, header.ComputeChecksum(new Direction(FirstOfA, FirstOfB), state, state));
            packet.Bytes(state);
            TickdeltaException error = B.Handle(packet.Written.Segment, Now);
            if (error != null) Errors.Add(error.Cause);
        }

        /// <summary>Gives B a raw Latest snapshot of stream 1 that names a baseline. Its tick follows from target 1 having tick 0.</summary>
        public TickdeltaException ForgeDelta(long baseTarget, long target, bool isDamaged = false, string riders = "")
        {
            var header = new SnapshotHeader
            {
                Flags = 0xE8, Stream = 1, Target = target, Base = baseTarget, Epoch = 1, Tick = (uint)target - 1, Format = new Format(Codec.Learned, Slice.Empty).Id,
            };
            const byte shortRawAndKept = 0xA8;
            const long tickFollowsTarget = 1 << 15;
            var state = new Slice(new[] { (byte)target });
            var packet = new Writer();
            packet.Bytes(Slice.Of(Check.Unhex(riders)));
            uint mask = default(Crc32C).Add(packet.Written).Value ^ (isDamaged ? 1u : 0);
            packet.Byte((byte)(shortRawAndKept | header.Stream));
            packet.Fixed(2, (ulong)(baseTarget | target - baseTarget << 10 | tickFollowsTarget));
            packet.Fixed(4, header.ComputeChecksum(new Direction(FirstOfA, FirstOfB), state, state) ^ mask);
            packet.Bytes(state);
            return B.Handle(packet.Written.Segment, Now);
        }

        static Config WithIds(Config config, ulong id)
        {
            config = config ?? new Config();
            config.MaxVersion = Version;
            config.InstanceIds = () => id++;
            return config;
        }

        void Emit(Endpoint end)
        {
            if (!(end.Deadline <= Now)) return;
            foreach (Packet packet in end.Outgoing(Now))
            {
                Check.That(packet.Bytes.Count <= 1200, "a packet to fit its lane");
                if (random.NextDouble() >= Loss) underWay.Enqueue(Tuple.Create(Now + TimeSpan.FromMilliseconds(20), end == A, packet.Bytes.ToArray()));
            }
            Check.That(!(end.Deadline <= Now), "nothing to be due once the packets are taken");
        }
    }
}
