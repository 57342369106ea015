namespace Tickdelta
{
    /// <summary>One message of a packet and the riders before it, split off but not yet verified.</summary>
    internal struct Frame
    {
        public const byte PlainBlock = 0xE0;

        public byte First;
        public Slice Body, Riders;

        /// <summary>The checksum of a control message or block, as it would be without riders.</summary>
        public uint Checksum;

        /// <summary>Where that lies in the packet's array.</summary>
        public int ChecksumAt;
        public bool IsBlock;
        Slice covered;

        public bool IsSnapshot => !IsBlock && (First & SnapshotHeader.Always) != 0;

        /// <summary>What the riders have XORed into the checksum.</summary>
        public uint RiderMask => default(Crc32C).Add(Riders).Value;

        public static Frame Read(Slice packet, ref Reader reader, int version)
        {
            int ridersAt = reader.Position, start = ridersAt;
            byte first = reader.Byte();
            for (; version > 1 && Rider.Starts(first); first = reader.Byte())
            {
                Rider.Read(first, ref reader);
                start = reader.Position;
            }
            var frame = new Frame
            {
                First = first, Riders = new Slice(packet.Array, ridersAt, start - ridersAt),
                IsBlock = version > 1 && (first >= PlainBlock || first == (byte)Kind.NamedBlock),
            };
            if (first == (byte)Kind.Hello && frame.Riders.Length > 0) throw TickdeltaException.Malformed("a hello has riders");
            if (frame.IsSnapshot)
            {
                frame.Body = (first & SnapshotHeader.HasLength) == 0 ? reader.Rest() : reader.Sized();
                return frame;
            }
            if (first < PlainBlock) frame.Body = reader.Sized();
            frame.covered = new Slice(packet.Array, start, reader.Position - start);
            frame.ChecksumAt = reader.Position;
            frame.Checksum = (uint)reader.Fixed(4) ^ frame.RiderMask;
            if (first >= PlainBlock) frame.Body = reader.Rest();
            return frame;
        }

        /// <summary>Appends messages to a packet that holds only riders. The checksum of the first message then covers those too.</summary>
        public static void AppendBehindRiders(Writer packet, Writer carriers, int version)
        {
            uint mask = default(Crc32C).Add(packet.Written).Value;
            var reader = new Reader(carriers.Written);
            Frame carrier = Read(carriers.Written, ref reader, version);
            if (carrier.IsSnapshot)
            {
                reader = new Reader(carrier.Body);
                carrier.Checksum = SnapshotHeader.Read(carrier.First, ref reader, version).Checksum;
                carrier.ChecksumAt = reader.Position - 4;
            }
            Bits.Store(carriers.Array, carrier.ChecksumAt, 4, carrier.Checksum ^ mask);
            packet.Bytes(carriers.Written);
        }

        public void VerifyControl(Direction direction)
        {
            if (direction.Checksum(covered) != Checksum) throw new TickdeltaException(ErrorCause.Checksum, $"a control message of kind {First} is damaged");
        }
    }

    /// <summary>An answer, or a request for answers, that shares the checksum of the message behind it.</summary>
    internal struct Rider
    {
        public const byte Hurry = 0x16, Receipt = 0x17, Ack = 0x18;
        public const int TargetBits = 13, UnknownDelay = 7, DelayUnit = 16, Longest = 6;

        const int StreamFollows = 7;

        /// <summary><see cref="Hurry"/>, <see cref="Receipt"/> or <see cref="Ack"/>.</summary>
        public byte Kind;
        public ushort Stream;
        public uint Packed;

        public static bool Starts(byte first) => first >= Hurry && first <= Ack + StreamFollows;

        public static Rider Read(byte first, ref Reader reader)
        {
            var rider = new Rider { Kind = first < Ack ? first : Ack };
            if (first >= Ack) rider.Stream = first - Ack == StreamFollows ? Wire.Stream(ref reader) : (ushort)(first - Ack);
            if (first != Hurry) rider.Packed = (uint)reader.Fixed(first == Receipt ? 4 : 2);
            return rider;
        }

        public static void WriteAck(Writer packet, ushort stream, long target, int delay)
        {
            packet.Byte((byte)(Ack + (stream < StreamFollows ? stream : StreamFollows)));
            if (stream >= StreamFollows) packet.Var(stream);
            packet.Fixed(2, (ulong)(target % (1 << TargetBits) + (delay << TargetBits)));
        }
    }
}
