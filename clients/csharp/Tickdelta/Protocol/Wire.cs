namespace Tickdelta
{
    /// <summary>The first byte of a control message.</summary>
    internal enum Kind : byte
    {
        Ack = 1,
        Receipt,
        Part,
        PartAck,
        Resync,
        Probe,
        Holdings,
        ReceiptProbe,
        Ping,
        Pong,
        Close,
        Hello = 0x74,
    }

    /// <summary>The constants and numbers of docs/wire-format.md.</summary>
    internal static class Wire
    {
        public const int Version = 1;
        public const long MaxNumber = (1L << 62) - 1;
        public const int MaxParts = 1 << 20;
        public const int MaxUntaken = 16384;
        public const int MaxCloseReason = 118;

        /// <summary>More than the header of any snapshot or part, with the latter's checksum.</summary>
        public const int MaxHeader = 48;

        public static long Number(ref Reader reader) => reader.Var(0, MaxNumber, "a number");

        public static ushort Stream(ref Reader reader) => (ushort)reader.Var(0, ushort.MaxValue, "a stream");

        /// <summary>Returns the number with the given low 16 bits that lies nearest to another.</summary>
        public static long Expand(ushort form, long near)
        {
            long expanded = near + (short)(form - near);
            return expanded < 0 ? form : expanded;
        }
    }

    /// <summary>One direction of a session: the instance ids that enter each of its checksums.</summary>
    internal readonly struct Direction
    {
        public readonly ulong From, To;

        public Direction(ulong from, ulong to)
        {
            From = from;
            To = to;
        }

        public Crc32C AddTo(Crc32C crc) => crc.Add(8, From).Add(8, To);

        /// <summary>Returns the checksum of a control message, given all that comes before it.</summary>
        public uint Checksum(Slice message) =>
            (message[0] == (byte)Kind.Hello ? default(Crc32C) : AddTo(default(Crc32C))).Add(message).Value;

        public void WriteControl(Writer packet, Kind kind, Slice body)
        {
            int start = packet.Length;
            packet.Byte((byte)kind);
            packet.Sized(body);
            packet.Fixed(4, Checksum(packet.Written.From(start)));
        }
    }

    /// <summary>One message of a packet, split off but not yet verified.</summary>
    internal struct Frame
    {
        public byte First;
        public Slice Body;
        Slice covered;
        uint checksum;

        public bool IsSnapshot => (First & SnapshotHeader.Always) != 0;

        public static Frame Read(Slice packet, ref Reader reader)
        {
            int start = reader.Position;
            var frame = new Frame { First = reader.Byte() };
            frame.Body = frame.IsSnapshot && (frame.First & SnapshotHeader.HasLength) == 0 ? reader.Rest() : reader.Sized();
            if (frame.IsSnapshot) return frame;
            frame.covered = new Slice(packet.Array, start, reader.Position - start);
            frame.checksum = (uint)reader.Fixed(4);
            return frame;
        }

        public void VerifyControl(Direction direction)
        {
            if (direction.Checksum(covered) != checksum) throw new TickdeltaException(ErrorCause.Checksum, $"a control message of kind {First} is damaged");
        }
    }
}
