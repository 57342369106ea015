using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Codes Every messages as the blocks of version 2, and cuts those to packets.</summary>
    internal sealed class BlockWriter
    {
        /// <summary>The most bytes in a block of several messages.</summary>
        public const int MaxBytes = 64 << 10;

        // More than the head and checksum of a piece or block.
        const int Overhead = 20;

        readonly Dictionary<uint, IBlockEncoder> models = new Dictionary<uint, IBlockEncoder>();
        readonly Writer payload = new Writer(), body = new Writer();
        readonly Direction direction;
        readonly Terms terms;
        Format format;
        long number, first;
        int sent;
        bool isNamed;

        public BlockWriter(Direction direction, Terms terms)
        {
            this.direction = direction;
            this.terms = terms;
            format = terms.DefaultOutbound;
        }

        /// <summary>The messages for <see cref="Encode"/>, whose streams must share a format.</summary>
        public Block Block { get; } = new Block();

        /// <summary>Whether some of the last block is still to be written.</summary>
        public bool IsBusy { get; private set; }

        public bool IsUsed => number > 0;

        /// <summary>The number of the last restart, or -1.</summary>
        public long LastRestart { get; private set; } = -1;

        public void WarmUp(int bytes)
        {
            Model().WarmUp(bytes);
            Block.Reserve(bytes);
            payload.Reserve(bytes);
            body.Reserve(bytes);
        }

        public void Abandon() => IsBusy = false;

        public void WriteRestart(Writer packet, long firstMessage)
        {
            models.Clear();
            format = terms.DefaultOutbound;
            LastRestart = number;
            body.Clear();
            body.Var(number++);
            body.Var(firstMessage);
            direction.WriteControl(packet, Kind.Restart, body.Written);
        }

        public void Encode(long firstMessage)
        {
            Format own = terms.Outbound(Block.At(0).Stream);
            isNamed = own.Id != format.Id;
            format = own;
            payload.Clear();
            Model().Encode(Block, payload);
            first = firstMessage;
            sent = 0;
            IsBusy = true;
        }

        /// <summary>Ends a packet, which has at most a restart so far, with the next piece or the block itself.</summary>
        public void Write(Writer packet, int packetSize)
        {
            Slice rest = payload.Written.From(sent);
            int room = packetSize - packet.Length - Overhead;
            body.Clear();
            if (rest.Length > room)
            {
                body.Var(number++);
                body.Bytes(rest.Cut(0, room));
                direction.WriteControl(packet, Kind.Piece, body.Written);
                sent += room;
                return;
            }
            uint checksum = BlockReader.Checksum(direction, first, format.Id, Block, payload.Written, number);
            long low = number++ % BlockReader.RawBit;
            IsBusy = false;
            if (isNamed)
            {
                body.Var(low);
                body.Var(Block.At(0).Stream);
                body.Bytes(rest);
                packet.Byte((byte)Kind.NamedBlock);
                packet.Sized(body.Written);
                packet.Fixed(4, checksum);
                return;
            }
            packet.Byte((byte)(Frame.PlainBlock + low));
            packet.Fixed(4, checksum);
            packet.Bytes(rest);
        }

        IBlockEncoder Model()
        {
            if (!models.TryGetValue(format.Id, out IBlockEncoder model)) models[format.Id] = model = format.NewBlockEncoder();
            return model;
        }
    }
}
