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
        Restart,
        Loss,
        CloseStream,
        StreamClosed,
        Shard,
        Inputs,
        Empty,
        Piece,
        NamedBlock,
        Hello = 0x74,
    }

    /// <summary>The constants and numbers of docs/spec/wire-format.md.</summary>
    internal static class Wire
    {
        public const int NewestVersion = 2;
        public const long MaxNumber = (1L << 62) - 1;
        public const int MaxParts = 1 << 20;
        public const int MaxUntaken = 16384;
        public const int MaxCloseReason = 118;

        /// <summary>More than the header of any snapshot or part, with the latter's checksum.</summary>
        public const int MaxHeader = 48;

        /// <summary>More than the header of a snapshot that has an order.</summary>
        public const int MaxHeaderOfVersion2 = 56;

        public static long Number(ref Reader reader) => reader.Var(0, MaxNumber, "a number");

        public static ushort Stream(ref Reader reader) => (ushort)reader.Var(0, ushort.MaxValue, "a stream");

        public static uint Tick(ref Reader reader) => (uint)reader.Var(0, uint.MaxValue, "a tick");

        /// <summary>Returns the signed difference between the low bits of two numbers.</summary>
        public static long Difference(long form, long near, int bits) => form - near << 64 - bits >> 64 - bits;

        /// <summary>Returns the number with the given low bits that lies nearest to another.</summary>
        public static long Expand(long form, long near, int bits = 16)
        {
            long expanded = near + Difference(form, near, bits);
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
}
