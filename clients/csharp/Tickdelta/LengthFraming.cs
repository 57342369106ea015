using System;

namespace Tickdelta
{
    /// <summary>
    /// Cuts a stream of bytes into packets, as the Go adapters for TCP, bare KCP and QUIC frame them: with a length before each.
    /// Use one instance for each connection. kcp2k and ENet need none.
    /// </summary>
    public sealed class LengthFraming
    {
        /// <summary>The largest packet in a frame.</summary>
        public const int MaxPacket = 2 << 20;

        const int HeaderSize = 4;

        // In place of a length, it turns the rest of a direction to the short form.
        const uint Mark = 0xFE000001;

        readonly Writer header = new Writer(), partial = new Writer(MaxPacket), framed = new Writer();
        Slice unsent = Slice.Empty;
        int wanted;
        bool readsShort, writesShort, hasRead;
        TickdeltaException broken;

        /// <summary>Whether the peer has said goodbye. Answer with <see cref="Goodbye"/>, and close the transport.</summary>
        public bool PeerSaidGoodbye { get; private set; }

        /// <summary>Takes bytes off the front of <paramref name="input"/> until a packet is whole. Call it until it returns false.</summary>
        /// <param name="input">What the transport delivered, cut anywhere. It is left as the bytes not yet taken.</param>
        /// <param name="packet">The packet, valid until the next call.</param>
        /// <exception cref="TickdeltaException">A length is malformed, or over <see cref="MaxPacket"/>. Nothing after it can be read.</exception>
        public bool TryRead(ref ArraySegment<byte> input, out ArraySegment<byte> packet)
        {
            if (broken != null) throw broken;
            packet = Slice.Empty.Segment;
            while (input.Count > 0 && !PeerSaidGoodbye)
            {
                Slice rest = Slice.Of(input);
                int count = wanted == 0 ? 1 : Math.Min(rest.Length, wanted - partial.Length);
                input = rest.From(count).Segment;
                if (wanted == 0)
                {
                    ReadHeader(rest[0]);
                    continue;
                }
                partial.Bytes(rest.Cut(0, count));
                if (partial.Length < wanted) break;
                packet = partial.Written.Segment;
                partial.Clear();
                wanted = 0;
                hasRead = true;
                return true;
            }
            return false;
        }

        /// <summary>Returns a packet with its length before it, valid until the next call of this or <see cref="Goodbye"/>.</summary>
        /// <exception cref="ArgumentException">The packet is empty, or over <see cref="MaxPacket"/>.</exception>
        public ArraySegment<byte> Frame(ArraySegment<byte> packet)
        {
            if (packet.Count == 0 || packet.Count > MaxPacket) throw new ArgumentException($"a packet has 1 to {MaxPacket} bytes", nameof(packet));
            return WithLength(Slice.Of(packet), false).Segment;
        }

        /// <summary>Returns the frame that says that this end sends nothing more.</summary>
        public ArraySegment<byte> Goodbye() => WithLength(Slice.Empty, false).Segment;

        /// <summary>
        /// Takes the place of <see cref="Endpoint.Outgoing"/> and <see cref="Frame"/> for a transport whose window may be full. It
        /// loses no byte, and turns to the short form of a length if the peer reads that.
        /// </summary>
        /// <param name="endpoint">The source of the packets.</param>
        /// <param name="now">The time.</param>
        /// <param name="write">Returns how many of the bytes the transport took, and 0 if it is full.</param>
        /// <returns>Whether all has been written. If not, the next call goes on from there.</returns>
        public bool Pump(Endpoint endpoint, TimeSpan now, Func<ArraySegment<byte>, int> write)
        {
            for (Endpoint.Packets packets = endpoint.Outgoing(now); unsent.Length > 0 || packets.MoveNext();)
            {
                if (unsent.Length == 0) unsent = WithLength(Slice.Of(packets.Current.Bytes), hasRead && endpoint.PeerReadsShortFrames);
                int taken = write(unsent.Segment);
                if (taken <= 0) return false;
                unsent = unsent.From(Math.Min(taken, unsent.Length));
            }
            return true;
        }

        Slice WithLength(Slice packet, bool mayTurnShort)
        {
            if (unsent.Length > 0) throw new InvalidOperationException("Pump has written half a frame; call it until it returns true");
            framed.Clear();
            for (int shift = 24; shift >= 0 && !writesShort; shift -= 8) framed.Byte((byte)((mayTurnShort ? Mark : (uint)packet.Length) >> shift));
            writesShort |= mayTurnShort;
            if (writesShort) framed.Var(packet.Length);
            framed.Bytes(packet);
            return framed.Written;
        }

        void ReadHeader(byte next)
        {
            header.Byte(next);
            if (header.Length < HeaderSize && (!readsShort || next >= 0x80)) return;
            uint length = 0;
            for (int i = 0; i < header.Length; i++) length = readsShort ? length | (header.Array[i] & 0x7Fu) << 7 * i : length << 8 | header.Array[i];
            bool isMalformed = readsShort && (next >= 0x80 || next == 0 && header.Length > 1);
            header.Clear();
            if (length == Mark)
            {
                readsShort = true;
                return;
            }
            if (isMalformed) broken = TickdeltaException.Malformed("a frame's length takes more bytes than it needs");
            if (length > MaxPacket) broken = new TickdeltaException(ErrorCause.TooLarge, $"a frame of {length} bytes is over the limit of {MaxPacket}");
            if (broken != null) throw broken;
            PeerSaidGoodbye = length == 0;
            wanted = (int)length;
        }
    }
}
