namespace Tickdelta
{
    /// <summary>What comes before a snapshot's payload, and the identity that its checksum covers.</summary>
    internal struct SnapshotHeader
    {
        public const byte Always = 0x80, Full = 0x40, Raw = 0x20, HasLength = 0x10, Keep = 0x08;
        const byte Reserved = 0x04, DeliveryBits = 0x03;

        /// <summary>The first byte, without <see cref="HasLength"/>.</summary>
        public byte Flags;
        public ushort Stream;
        public uint Checksum;

        /// <summary>As read, these are 16-bit forms or, in a delta, relative to the base. The receiver completes them.</summary>
        public long Target, Base, Epoch, Order;
        public uint Tick, Format;

        public bool IsFull => (Flags & Full) != 0;

        public bool IsRaw => (Flags & Raw) != 0;

        public bool IsKept => (Flags & Keep) != 0;

        public Delivery Delivery => (Delivery)(Flags & DeliveryBits);

        public static SnapshotHeader Read(byte flags, ref Reader body)
        {
            var header = new SnapshotHeader { Flags = (byte)(flags & ~HasLength) };
            if ((flags & Reserved) != 0 || header.Delivery > Delivery.Every || header.IsRaw && !header.IsFull
                || header.Delivery == Delivery.Latest && !header.IsKept)
            {
                throw TickdeltaException.Malformed($"a snapshot has the flags {flags:X2}");
            }
            header.Stream = Wire.Stream(ref body);
            if (header.IsFull)
            {
                header.Target = body.Var(1, Wire.MaxNumber, "the target");
                header.Base = header.Target - body.Var(0, header.Target - 1, "the distance to the base");
                header.Epoch = header.Base - body.Var(0, header.Base - 1, "the distance to the epoch");
                header.Format = (uint)body.Fixed(2);
            }
            else
            {
                header.Base = (long)body.Fixed(2);
                header.Target = body.Var(1, uint.MaxValue, "the distance to the base");
            }
            if (header.Delivery == Delivery.Every) header.Order = (long)body.Fixed(2);
            else header.Tick = (uint)body.Var(0, uint.MaxValue, "the tick");
            header.Checksum = (uint)body.Fixed(4);
            return header;
        }

        /// <summary>Writes the fields of a full snapshot under <see cref="Delivery.Every"/>, the only kind that this end sends.</summary>
        public void WriteFields(Writer body)
        {
            body.Var(Stream);
            body.Var(Target);
            body.Var(Target - Base);
            body.Var(Base - Epoch);
            body.Fixed(2, Format);
            body.Fixed(2, (ulong)Order);
            body.Fixed(4, Checksum);
        }

        public uint ComputeChecksum(Direction direction, Slice state, Slice payload) =>
            direction.AddTo(default(Crc32C).Add(state))
                .Add(8, (ulong)Target).Add(8, (ulong)Base).Add(8, (ulong)Epoch).Add(8, (ulong)Order)
                .Add(4, Tick).Add(4, Format).Add(2, Stream).Add(1, Flags).Add(payload).Value;
    }
}
