using System;

namespace Tickdelta
{
    /// <summary>The constants of docs/spec/netconn-format.md.</summary>
    internal static class NetConnWire
    {
        public const byte LongBlock = 0xFC, Codec = 0xFD, Packet = 0xFE, Header = 0xFF;
        public const int MaxBlock = 65536, MaxPayload = 131072, MaxPacket = 16384, MaxHeader = 32, MaxCodecFrames = 8;

        // The last byte lists the codecs that this end decodes.
        public const ulong Hello = 0x03_746C656474_9CF7;

        public static readonly Codec[] Codecs = { Tickdelta.Codec.Learned, Tickdelta.Codec.Protobuf };

        /// <summary>Returns the length of the first of the writes that a message stands for.</summary>
        public static int FirstWrite(int length, int header) => header > 0 && length > header ? header : length;

        public static Crc32C Add(Crc32C crc, Block block, int header)
        {
            for (int i = 0; i < block.Count; i++)
            {
                int length = block.Message(i).Length, first = FirstWrite(length, header);
                crc = AddVar(crc, first);
                if (first < length) crc = AddVar(crc, length - first);
            }
            return crc.Add(block.Bytes.Written);
        }

        static Crc32C AddVar(Crc32C crc, int value)
        {
            for (; value >= 0x80; value >>= 7) crc = crc.Add(1, (ulong)(value | 0x80));
            return crc.Add(1, (ulong)value);
        }
    }

    /// <summary>Turns a game's writes into the bytes for a server of the Go package netconn. One thread at a time may use it.</summary>
    public sealed class NetConnWriter
    {
        const int MaxQueued = 4 << 20;

        readonly StreamEncoder encoder = new StreamEncoder();
        readonly Block block = new Block();
        readonly Writer payload = new Writer(), output = new Writer();
        Crc32C crc;
        int sent;

        /// <summary>Starts a connection. The first <see cref="Pump"/> writes its hello.</summary>
        public NetConnWriter() : this(Randomness.Draw()) { }

        internal NetConnWriter(ulong id)
        {
            Id = id;
            crc = crc.Add(8, id);
            output.Fixed(8, NetConnWire.Hello);
            output.Fixed(8, id);
            output.Byte(NetConnWire.Codec);
            output.Byte(0);
        }

        internal ulong Id { get; }

        /// <summary>Queues a write. Those between two calls of <see cref="Pump"/> share a frame.</summary>
        /// <exception cref="TickdeltaException">More than 4 MiB wait for the socket, and nothing was queued.</exception>
        public void Write(ArraySegment<byte> bytes)
        {
            MakeRoom();
            for (Slice rest = Slice.Of(bytes); rest.Length > 0;)
            {
                int length = Math.Min(rest.Length, NetConnWire.MaxBlock);
                if (block.Count == Block.MaxEntries || block.Bytes.Length + length > NetConnWire.MaxBlock) Seal();
                block.Add(0, 0, rest.Cut(0, length));
                rest = rest.From(length);
            }
        }

        /// <summary>Queues a packet of an <see cref="Endpoint"/> whose lanes are <c>new Lanes(16384, 0)</c>.</summary>
        public void WritePacket(ArraySegment<byte> packet)
        {
            if (packet.Count == 0 || packet.Count > NetConnWire.MaxPacket) throw new ArgumentException($"a packet has 1 to {NetConnWire.MaxPacket} bytes", nameof(packet));
            MakeRoom();
            Seal();
            output.Byte(NetConnWire.Packet);
            output.Sized(Slice.Of(packet));
        }

        /// <summary>Codes what is queued, and writes as much as the socket takes.</summary>
        /// <param name="write">Returns how many of the bytes the socket took, and 0 if it is full.</param>
        /// <returns>Whether all has been written. If not, the next call goes on from there.</returns>
        public bool Pump(Func<ArraySegment<byte>, int> write)
        {
            Seal();
            while (sent < output.Length)
            {
                int taken = write(output.Written.From(sent).Segment);
                if (taken <= 0) return false;
                sent += Math.Min(taken, output.Length - sent);
            }
            return true;
        }

        void MakeRoom()
        {
            output.RemoveFront(sent);
            sent = 0;
            if (output.Length > MaxQueued) throw new TickdeltaException(ErrorCause.Full, $"more than {MaxQueued} bytes wait for the socket");
        }

        void Seal()
        {
            if (block.Count == 0) return;
            payload.Clear();
            encoder.Encode(block, payload);
            crc = NetConnWire.Add(crc, block, 0);
            block.Clear();
            output.Byte((byte)Math.Min(payload.Length, NetConnWire.LongBlock));
            if (payload.Length >= NetConnWire.LongBlock) output.Var(payload.Length);
            output.Bytes(payload.Written);
            output.Fixed(4, crc.Value);
        }
    }
}
