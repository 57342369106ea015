using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Checks what the game sends against the limits and its stream's contract, and queues it.</summary>
    internal sealed class Outbox
    {
        readonly Dictionary<ushort, Way> ways = new Dictionary<ushort, Way>();
        readonly HashSet<ushort> broken = new HashSet<ushort>();
        readonly Offer offer;
        readonly Limits limits;
        readonly Stats stats;
        readonly Sender sender;
        readonly Datagrams datagrams;

        public Outbox(Offer offer, Limits limits, Stats stats, Sender sender, Datagrams datagrams)
        {
            this.offer = offer;
            this.limits = limits;
            this.stats = stats;
            this.sender = sender;
            this.datagrams = datagrams;
        }

        /// <summary>Queues a message. The terms are null before the handshake.</summary>
        public void Add(Way way, ushort stream, uint tick, Slice message, Lanes lanes, Terms terms)
        {
            if (way == Way.Send && lanes.Reliable == 0) throw new InvalidOperationException("Send needs a reliable lane");
            foreach (Offer.Entry entry in offer.ListOf(stream))
            {
                if (entry.Codec.Schema == null) continue;
                throw new TickdeltaException(ErrorCause.Format, $"stream {stream} has the codec {entry.Name}, and this client sends no entities: give it one without a schema");
            }
            bool isOpen = ways.TryGetValue(stream, out Way opened);
            if (isOpen && opened != way) throw new InvalidOperationException($"stream {stream} was opened by {opened}, so {way} needs another");
            if (broken.Contains(stream)) throw new TickdeltaException(ErrorCause.PeerRestarted, $"stream {stream} may have lost messages; Reset reopens it");

            int largest = terms?.Snapshot ?? limits.Snapshot, most = terms?.Streams ?? limits.Streams;
            if (way != Way.Send) largest = Math.Min(largest, Datagrams.Largest(way, lanes));
            if (message.Length > largest) throw Reject(ErrorCause.TooLarge, $"a message of {message.Length} bytes is over the limit of {largest}");
            if (!isOpen && ways.Count >= most) throw Reject(ErrorCause.TooManyStreams, $"stream {stream} is over the limit of {most}");
            if (way == Way.Send ? !sender.HasRoom(message.Length) : way == Way.Post && !datagrams.HasRoom(message.Length))
            {
                throw Reject(ErrorCause.Full, $"the queue has reached its limit of {limits.QueueBytes} bytes");
            }
            ways[stream] = way;
            if (way == Way.Send) sender.Add(stream, tick, message);
            else datagrams.Add(stream, way, tick, message);
        }

        public void Reset(ushort stream) => broken.Remove(stream);

        /// <summary>Checks what was queued before the handshake against the peer's limits, as it can be neither sent nor dropped.</summary>
        public void CheckQueued(Terms terms)
        {
            if (ways.Count <= terms.Streams && sender.Fits(terms.Snapshot)) return;
            throw new TickdeltaException(ErrorCause.Incompatible, $"the peer takes {terms.Streams} streams and {terms.Snapshot} bytes, and more is queued");
        }

        /// <summary>Gives up the messages for a peer that is no more. It returns whether any Every stream was in use.</summary>
        public bool Abandon()
        {
            sender.Abandon();
            foreach (KeyValuePair<ushort, Way> pair in ways)
            {
                if (pair.Value == Way.Send) broken.Add(pair.Key);
            }
            return broken.Count > 0;
        }

        TickdeltaException Reject(ErrorCause cause, string why)
        {
            stats.Rejected++;
            return new TickdeltaException(cause, why);
        }
    }
}
