using System;

namespace Tickdelta
{
    /// <summary>Turns the bytes of a server of the Go package netconn into its game's writes. One thread at a time may use it.</summary>
    public sealed class NetConnReader
    {
        const int MarkSize = 8, Intake = 16 << 10;

        readonly Block block = new Block(NetConnWire.MaxBlock);
        readonly Writer pending = new Writer();
        readonly ulong mark;
        IBlockDecoder decoder;
        TickdeltaException broken;
        Crc32C crc;
        int consumed, header, codecFrames;
        bool answered;

        // The message of the block to give next, and how much of it has been given.
        int message, given;

        /// <summary>Makes the other half of a writer's connection. The two may be used on different threads.</summary>
        public NetConnReader(NetConnWriter writer)
        {
            if (writer == null) throw new ArgumentNullException(nameof(writer));
            mark = ~writer.Id;
            crc = crc.Add(8, mark);
        }

        Slice Unread => pending.Written.From(consumed);

        /// <summary>Takes bytes off the front of <paramref name="input"/> until it has something to give. Call it until it returns false.</summary>
        /// <param name="input">What the socket delivered, cut anywhere. It is left as the bytes not yet taken.</param>
        /// <param name="bytes">A write of the server's game, or a packet. It is valid until the next call.</param>
        /// <param name="isPacket">Whether it is for <see cref="Endpoint.Handle"/>.</param>
        /// <exception cref="TickdeltaException">The bytes are damaged. Nothing after them can be read.</exception>
        public bool TryRead(ref ArraySegment<byte> input, out ArraySegment<byte> bytes, out bool isPacket)
        {
            if (broken != null) throw broken;
            try
            {
                Slice item = Next(ref input, out isPacket);
                bytes = item.Segment;
                return item.Length > 0;
            }
            catch (TickdeltaException error)
            {
                broken = error;
                throw;
            }
        }

        /// <summary>Call it when the socket has ended. It returns the game's last bytes, if some were held back for looking like an answer.</summary>
        /// <exception cref="TickdeltaException">The stream ends within a frame.</exception>
        public ArraySegment<byte> Finish()
        {
            Slice rest = Unread;
            if (answered ? rest.Length > 0 : rest.Length >= MarkSize) throw TickdeltaException.Malformed("the stream ends within a frame");
            consumed = pending.Length;
            return rest.Segment;
        }

        Slice Next(ref ArraySegment<byte> input, out bool isPacket)
        {
            while (true)
            {
                isPacket = false;
                if (message < block.Count)
                {
                    Slice write = NextWrite();
                    if (write.Length > 0) return write;
                    continue;
                }
                int before = consumed;
                Slice item = answered ? ReadFrame(out isPacket) : ReadPlain();
                if (item.Length > 0 || consumed == before && input.Count == 0) return item;
                if (consumed > before) continue;

                Slice rest = Slice.Of(input);
                int count = Math.Min(rest.Length, Intake);
                pending.RemoveFront(consumed);
                consumed = 0;
                pending.Bytes(rest.Cut(0, count));
                input = rest.From(count).Segment;
            }
        }

        Slice NextWrite()
        {
            Slice whole = block.Message(message), write = given > 0 ? whole.From(given) : whole.Cut(0, NetConnWire.FirstWrite(whole.Length, header));
            given += write.Length;
            if (given < whole.Length) return write;
            given = 0;
            message++;
            return write;
        }

        /// <summary>Gives the bytes before anything that is or may become the mark.</summary>
        Slice ReadPlain()
        {
            Slice unread = Unread;
            int plain = 0;
            for (; plain < unread.Length; plain++)
            {
                int width = Math.Min(unread.Length - plain, MarkSize);
                if ((Bits.Load(unread.Array, unread.Offset + plain, width) ^ mark) << 8 * (MarkSize - width) == 0) break;
            }

            // The byte after the mark lists the server's codecs, and this end sends only the one that all have.
            answered = plain == 0 && unread.Length > MarkSize;
            consumed += answered ? MarkSize + 1 : plain;
            return unread.Cut(0, plain);
        }

        /// <summary>Consumes a frame if it is whole. It returns a packet, or else nothing.</summary>
        Slice ReadFrame(out bool isPacket)
        {
            isPacket = false;
            Slice unread = Unread;
            if (unread.Length < 2) return Slice.Empty;
            byte first = unread[0];
            TakeSetting(first, unread[1]);
            if (first == NetConnWire.Codec || first == NetConnWire.Header) return Slice.Empty;

            int head = 1, size = first;
            if (first >= NetConnWire.LongBlock)
            {
                while (head < unread.Length && head <= 3 && unread[head] >= 0x80) head++;
                if (head > 3) throw TickdeltaException.Malformed("a size has more than 3 bytes");
                if (head == unread.Length) return Slice.Empty;
                size = (int)new Reader(unread.From(1)).Var(1, first == NetConnWire.Packet ? NetConnWire.MaxPacket : NetConnWire.MaxPayload, "the size of a frame");
                head++;
            }
            int end = head + size + (first == NetConnWire.Packet ? 0 : 4);
            if (unread.Length < end) return Slice.Empty;
            consumed += end;
            isPacket = first == NetConnWire.Packet;
            if (isPacket) return unread.Cut(head, size);
            Decode(unread.Cut(head, size), (uint)Bits.Load(unread.Array, unread.Offset + end - 4, 4));
            return Slice.Empty;
        }

        void TakeSetting(byte first, byte number)
        {
            if (first == NetConnWire.Codec)
            {
                if (number >= NetConnWire.Codecs.Length) throw TickdeltaException.Malformed($"codec {number} was not offered");
                if (codecFrames == NetConnWire.MaxCodecFrames) throw TickdeltaException.Malformed("the codec changes too often");
                codecFrames++;
                decoder = NetConnWire.Codecs[number].Streaming.NewDecoder(NetConnWire.MaxBlock);
                consumed += 2;
            }
            if (decoder == null) throw TickdeltaException.Malformed("the first frame names no codec");
            if (first != NetConnWire.Header) return;
            if (number > NetConnWire.MaxHeader) throw TickdeltaException.Malformed($"a header of {number} bytes is over the limit of {NetConnWire.MaxHeader}");
            header = number;
            consumed += 2;
        }

        void Decode(Slice payload, uint checksum)
        {
            block.Clear();
            message = 0;
            decoder.Decode(payload, block);
            for (int i = 0; i < block.Count; i++)
            {
                if (block.At(i).Stream != 0 || block.At(i).Tick != 0) throw TickdeltaException.Malformed("a write has a stream or a tick");
            }
            crc = NetConnWire.Add(crc, block, header);
            if (crc.Value != checksum) throw new TickdeltaException(ErrorCause.Checksum, "a block is damaged");
        }
    }
}
