using System;

namespace Tickdelta
{
    /// <summary>The guarantee that a packet should travel with.</summary>
    public enum Lane
    {
        /// <summary>Once and in order.</summary>
        Reliable,
        /// <summary>Perhaps lost, doubled or reordered.</summary>
        Unreliable,
    }

    /// <summary>One message for the transport, which the peer passes whole to its own endpoint.</summary>
    public readonly struct Packet
    {
        internal Packet(Lane lane, Slice bytes)
        {
            Lane = lane;
            Bytes = bytes.Segment;
        }

        /// <summary>The lane to send it on. A game with a single lane may ignore it.</summary>
        public Lane Lane { get; }

        /// <summary>The content. It is valid until the next packet is taken.</summary>
        public ArraySegment<byte> Bytes { get; }
    }

    /// <summary>The largest packet that each lane of a transport takes.</summary>
    public sealed class Lanes
    {
        internal const int Largest = 16 << 10;
        const int Smallest = 128;

        /// <summary>Describes a transport. Each size is 0 for a lane that it lacks, or else at least 128 bytes.</summary>
        /// <exception cref="ArgumentException">A lane is too small, or there is none.</exception>
        public Lanes(int reliable, int unreliable)
        {
            if (reliable != 0 && reliable < Smallest || unreliable != 0 && unreliable < Smallest || reliable == 0 && unreliable == 0)
            {
                throw new ArgumentException($"lanes of {reliable} and {unreliable} bytes: there must be one, and each takes {Smallest} or more");
            }
            Reliable = reliable;
            Unreliable = unreliable;
        }

        /// <summary>The size of the reliable lane.</summary>
        public int Reliable { get; }

        /// <summary>The size of the unreliable lane.</summary>
        public int Unreliable { get; }

        internal Lane Quick => Unreliable != 0 ? Lane.Unreliable : Lane.Reliable;

        internal Lane Sure => Reliable != 0 ? Lane.Reliable : Lane.Unreliable;

        internal int PacketSize(Lane lane) => Math.Min(lane == Lane.Reliable ? Reliable : Unreliable, Largest);
    }
}
