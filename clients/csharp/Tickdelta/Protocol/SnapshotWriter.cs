using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Lays out Every messages as the raw snapshots of version 1, in parts if need be.</summary>
    internal sealed class SnapshotWriter
    {
        const byte Flags = SnapshotHeader.Always | SnapshotHeader.Full | SnapshotHeader.Raw | (byte)Delivery.Every;

        readonly Dictionary<ushort, long> targets = new Dictionary<ushort, long>();
        readonly Writer snapshot = new Writer(), body = new Writer();
        readonly Direction direction;
        readonly Terms terms;

        // The part to send next, while Count is not 0.
        Part part;
        int partSize;

        public SnapshotWriter(Direction direction, Terms terms)
        {
            this.direction = direction;
            this.terms = terms;
        }

        /// <summary>Whether parts of the last message are still to be written.</summary>
        public bool IsBusy => part.Count != 0;

        public static bool Fits(Message message, int room) => message.Bytes.Count + Wire.MaxHeader <= room;

        public void Abandon() => part.Count = 0;

        /// <summary>Adds a message to a packet under a new target, or cuts it to parts if it does not fit.</summary>
        public void Start(Writer packet, int packetSize, Message message, long order)
        {
            targets.TryGetValue(message.Stream, out long last);
            targets[message.Stream] = last + 1;
            var header = new SnapshotHeader
            {
                Flags = Flags, Stream = message.Stream, Target = last + 1, Base = 1, Epoch = 1, Order = order, Format = terms.Outbound(message.Stream).Id,
            };
            if (Fits(message, packetSize - packet.Length))
            {
                header.Write(packet, direction, Slice.Of(message.Bytes), 1, withLength: true);
                return;
            }
            snapshot.Clear();
            header.Write(snapshot, direction, Slice.Of(message.Bytes), 1, withLength: false);
            partSize = packetSize - Wire.MaxHeader;
            part = new Part { Stream = header.Stream, Target = header.Target, Count = (snapshot.Length + partSize - 1) / partSize };
        }

        public void WritePart(Writer packet)
        {
            Slice rest = snapshot.Written.From(part.Index * partSize);
            part.Data = rest.Cut(0, Math.Min(partSize, rest.Length));
            body.Clear();
            part.Write(body);
            direction.WriteControl(packet, Kind.Part, body.Written);
            part.Index++;
            if (part.Index == part.Count) part.Count = 0;
        }
    }
}
