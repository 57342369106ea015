namespace Tickdelta
{
    /// <summary>What comes before a snapshot's payload, and the identity that its checksum covers.</summary>
    internal struct SnapshotHeader
    {
        public const byte Always = 0x80, Full = 0x40, Raw = 0x20, HasLength = 0x10, Keep = 0x08;
        const byte Reserved = 0x04, DeliveryBits = 0x03;

        // These are of version 2.
        const byte StandaloneRaw = 0x04, StandaloneReserved = 0x02, StreamFollows = 0x07;

        /// <summary>The first byte as version 1 has it, without <see cref="HasLength"/>.</summary>
        public byte Flags;
        public ushort Stream;
        public uint Checksum;

        /// <summary>As read, these may be short forms, or relative to the base. The receiver completes them.</summary>
        public long Target, Base, Epoch, Order;
        public uint Tick, Format;

        /// <summary>How many low bits name the baseline, or 0 if it needs none.</summary>
        public int BaseBits;

        /// <summary>Whether it has its delivery from its stream.</summary>
        public bool IsShort;

        public bool NamesBase => BaseBits != 0;

        public bool IsRaw => (Flags & Raw) != 0;

        public bool IsKept => (Flags & Keep) != 0;

        public Delivery Delivery => (Delivery)(Flags & DeliveryBits);

        public bool SameAs(SnapshotHeader other) =>
            Checksum == other.Checksum && Flags == other.Flags && Stream == other.Stream && Target == other.Target && Base == other.Base && Epoch == other.Epoch
            && Order == other.Order && Tick == other.Tick && Format == other.Format && BaseBits == other.BaseBits && IsShort == other.IsShort;

        public static SnapshotHeader Read(byte flags, ref Reader body, int version)
        {
            SnapshotHeader header = version == 1 ? ReadVersion1(flags, ref body) : (flags & Full) != 0 ? ReadStandalone(flags, ref body) : ReadShort(flags, ref body);
            header.Checksum = (uint)body.Fixed(4);
            return header;
        }

        /// <summary>Writes a raw snapshot that needs no baseline, the only kind that this end sends.</summary>
        public void Write(Writer packet, Direction direction, Slice state, int version, bool withLength)
        {
            int flags = version == 1 ? Flags : Always | Full | StandaloneRaw | Flags & (Keep | DeliveryBits);
            packet.Byte((byte)(withLength ? flags | HasLength : flags));
            int start = packet.Length;
            packet.Var(version == 1 ? Stream : 2 * Stream);
            packet.Var(Target);
            packet.Var(Target - Base);
            packet.Var(Base - Epoch);
            packet.Fixed(2, Format);
            if (Delivery == Delivery.Every) packet.Fixed(2, (ulong)Order);
            else packet.Var(Tick);
            packet.Fixed(4, ComputeChecksum(direction, state, state));
            packet.Bytes(state);
            if (withLength) packet.SizeFrom(start);
        }

        public uint ComputeChecksum(Direction direction, Slice state, Slice payload) =>
            direction.AddTo(default(Crc32C).Add(state))
                .Add(8, (ulong)Target).Add(8, (ulong)Base).Add(8, (ulong)Epoch).Add(8, (ulong)Order)
                .Add(4, Tick).Add(4, Format).Add(2, Stream).Add(1, Flags).Add(payload).Value;

        static SnapshotHeader ReadVersion1(byte flags, ref Reader body)
        {
            var header = new SnapshotHeader { Flags = (byte)(flags & ~HasLength) };
            bool isFull = (flags & Full) != 0;
            if ((flags & Reserved) != 0 || header.Delivery > Delivery.Every || header.IsRaw && !isFull || header.Delivery == Delivery.Latest && !header.IsKept)
            {
                throw BadFlags(flags);
            }
            header.Stream = Wire.Stream(ref body);
            if (isFull)
            {
                header.ReadNumbers(ref body);
            }
            else
            {
                header.BaseBits = 16;
                header.Base = (long)body.Fixed(2);
                header.Target = ReadDistance(ref body);
            }
            if (header.Delivery == Delivery.Every) header.Order = (long)body.Fixed(2);
            else header.Tick = Wire.Tick(ref body);
            return header;
        }

        static SnapshotHeader ReadStandalone(byte flags, ref Reader body)
        {
            if ((flags & (Raw | StandaloneReserved)) != 0) throw BadFlags(flags);
            var header = new SnapshotHeader { Flags = (byte)(flags & ~(HasLength | StandaloneRaw) | ((flags & StandaloneRaw) != 0 ? Raw : 0)) };
            header.ReadStreamAndOrder(ref body);
            header.ReadNumbers(ref body);
            header.Tick = Wire.Tick(ref body);
            return header;
        }

        static SnapshotHeader ReadShort(byte flags, ref Reader body)
        {
            var header = new SnapshotHeader
            {
                Flags = (byte)(Always | flags & Keep | ((flags & Raw) != 0 ? Full | Raw : 0)), IsShort = true, BaseBits = 10, Stream = (ushort)(flags & StreamFollows),
            };
            if (header.Stream == StreamFollows) header.ReadStreamAndOrder(ref body);
            long packed = (long)body.Fixed(2);
            header.Base = packed & 1023;
            header.Target = packed >> 10 & 31;
            if (header.Target == 0)
            {
                header.BaseBits = 16;
                header.Base |= body.Var(0, 63, "the high bits of the base") << 10;
                header.Target = ReadDistance(ref body);
            }
            header.Tick = packed >> 15 != 0 ? (uint)header.Target : Wire.Tick(ref body);
            return header;
        }

        static long ReadDistance(ref Reader body) => body.Var(1, uint.MaxValue, "the distance to the base");

        static TickdeltaException BadFlags(byte flags) => TickdeltaException.Malformed($"a snapshot has the flags {flags:X2}");

        void ReadStreamAndOrder(ref Reader body)
        {
            long both = body.Var(0, 2 * ushort.MaxValue + 1, "twice the stream");
            Stream = (ushort)(both / 2);
            if (both % 2 != 0) Order = Wire.Number(ref body);
        }

        void ReadNumbers(ref Reader body)
        {
            Target = body.Var(1, Wire.MaxNumber, "the target");
            Base = Target - body.Var(0, Target - 1, "the distance to the base");
            Epoch = Base - body.Var(0, Base - 1, "the distance to the epoch");
            Format = (uint)body.Fixed(2);
        }
    }
}
