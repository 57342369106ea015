using System;

namespace Tickdelta
{
    /// <summary>
    /// Cuts a stream of bytes into packets, as the Go adapters for TCP, bare KCP and QUIC frame them: a big-endian length
    /// of four bytes before each. Use one instance for each connection. kcp2k and ENet need none.
    /// </summary>
    public sealed class LengthFraming
    {
        /// <summary>The largest packet in a frame.</summary>
        public const int MaxPacket = 2 << 20;

        const int HeaderSize = 4;

        readonly Writer partial = new Writer(HeaderSize + MaxPacket);
        readonly Writer framed = new Writer();
        int wanted = HeaderSize;
        TickdeltaException broken;

        /// <summary>Whether the peer has said goodbye. Answer with <see cref="Goodbye"/>, and close the transport.</summary>
        public bool PeerSaidGoodbye { get; private set; }

        /// <summary>Takes bytes off the front of <paramref name="input"/> until a packet is whole. Call it until it returns false.</summary>
        /// <param name="input">What the transport delivered, cut anywhere. It is left as the bytes not yet taken.</param>
        /// <param name="packet">The packet, valid until the next call.</param>
        /// <exception cref="TickdeltaException">A length is over <see cref="MaxPacket"/>. Nothing after it can be read.</exception>
        public bool TryRead(ref ArraySegment<byte> input, out ArraySegment<byte> packet)
        {
            if (broken != null) throw broken;
            packet = Slice.Empty.Segment;
            while (input.Count > 0 && !PeerSaidGoodbye)
            {
                Slice rest = Slice.Of(input);
                int count = Math.Min(rest.Length, wanted - partial.Length);
                partial.Bytes(rest.Cut(0, count));
                input = rest.From(count).Segment;
                if (partial.Length < wanted) break;
                if (wanted == HeaderSize)
                {
                    ReadHeader(partial.Array);
                    continue;
                }
                packet = partial.Written.From(HeaderSize).Segment;
                partial.Clear();
                wanted = HeaderSize;
                return true;
            }
            return false;
        }

        /// <summary>Returns a packet with its length before it, valid until the next call of this or <see cref="Goodbye"/>.</summary>
        /// <exception cref="ArgumentException">The packet is empty, or over <see cref="MaxPacket"/>.</exception>
        public ArraySegment<byte> Frame(ArraySegment<byte> packet)
        {
            if (packet.Count == 0 || packet.Count > MaxPacket) throw new ArgumentException($"a packet has 1 to {MaxPacket} bytes", nameof(packet));
            return WithLength(Slice.Of(packet));
        }

        /// <summary>Returns the frame that says that this end sends nothing more.</summary>
        public ArraySegment<byte> Goodbye() => WithLength(Slice.Empty);

        ArraySegment<byte> WithLength(Slice packet)
        {
            framed.Clear();
            for (int shift = 24; shift >= 0; shift -= 8) framed.Byte((byte)(packet.Length >> shift));
            framed.Bytes(packet);
            return framed.Written.Segment;
        }

        void ReadHeader(byte[] header)
        {
            uint length = (uint)(header[0] << 24 | header[1] << 16 | header[2] << 8 | header[3]);
            if (length > MaxPacket)
            {
                broken = new TickdeltaException(ErrorCause.TooLarge, $"a frame of {length} bytes is over the limit of {MaxPacket}");
                throw broken;
            }
            PeerSaidGoodbye = length == 0;
            wanted += (int)length;
        }
    }
}
