using System;

namespace Tickdelta
{
    /// <summary>What a stream promises. Its first message fixes it.</summary>
    public enum Delivery
    {
        /// <summary>Complete state: any snapshot may be skipped for a newer one, and the last always arrives.</summary>
        Latest,
        /// <summary>Datagrams: each arrives at most once, in any order.</summary>
        Arrival,
        /// <summary>Each message arrives once, in the order of sending across all such streams.</summary>
        Every,
    }

    /// <summary>A snapshot or message from the peer, whole and verified.</summary>
    public readonly struct Message
    {
        internal Message(ushort stream, Delivery delivery, uint tick, bool late, Slice bytes)
        {
            Stream = stream;
            Delivery = delivery;
            Tick = tick;
            Late = late;
            Bytes = bytes.Segment;
        }

        /// <summary>The stream, whose number the game picks.</summary>
        public ushort Stream { get; }

        /// <summary>The stream's contract.</summary>
        public Delivery Delivery { get; }

        /// <summary>What the sender passed. Wire version 1 has none under <see cref="Tickdelta.Delivery.Every"/>.</summary>
        public uint Tick { get; }

        /// <summary>Whether a later message overtook this one, under <see cref="Tickdelta.Delivery.Arrival"/>.</summary>
        public bool Late { get; }

        /// <summary>The content. It is valid until the next message is taken.</summary>
        public ArraySegment<byte> Bytes { get; }

        internal Message With(Slice bytes) => new Message(Stream, Delivery, Tick, Late, bytes);
    }
}
