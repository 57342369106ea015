using System;

namespace Tickdelta
{
    /// <summary>Exchanges offers, and says when a session opens.</summary>
    internal sealed class Handshake
    {
        const ulong Magic = 0x746C6474; // "tdlt"
        const int MaxPieces = 1024;

        // The most that a hello takes besides its data.
        const int PieceOverhead = 32;

        static readonly TimeSpan firstGap = TimeSpan.FromMilliseconds(100), longestGap = TimeSpan.FromMilliseconds(500);

        readonly Func<ulong> instanceIds;
        readonly Offer own;
        readonly Slice offer;
        readonly Writer body = new Writer();

        ulong unused;
        Direction ids;
        bool calling, confirmed;

        ulong collectingFrom;
        byte[][] pieces;
        int missingPieces, collectedBytes;

        Direction? answer;
        Direction sending;
        int nextPiece, pieceCount;
        TimeSpan repeatAt, gap = firstGap, openedAt;
        TimeSpan suspicion;
        bool lastWasCall;

        public Handshake(Offer own, Func<ulong> instanceIds)
        {
            this.own = own;
            offer = own.ToBytes();
            this.instanceIds = instanceIds ?? RandomId;
            unused = DrawId();
        }

        public enum Outcome { Nothing, FromPresentPeer, Open }

        /// <summary>The ids of what this end sends in the present session.</summary>
        public Direction Outbound => ids;

        /// <summary>When a hello is next due, if ever.</summary>
        public TimeSpan? Deadline => answer != null || nextPiece < pieceCount ? TimeSpan.MinValue : calling || HasSession ? repeatAt : (TimeSpan?)null;

        bool HasSession => ids.From != 0;

        public void Call() => calling = true;

        /// <summary>Notes a message that passed its checksum in the present session.</summary>
        public void Heard(TimeSpan now)
        {
            confirmed = true;
            repeatAt = now + suspicion;
            gap = firstGap;
        }

        /// <summary>Asks at once who is there, as a peer that has restarted answers nothing else.</summary>
        public void Reattach(TimeSpan now)
        {
            nextPiece = pieceCount;
            repeatAt = now;
            gap = firstGap;
        }

        /// <summary>Takes a hello. With <see cref="Outcome.Open"/>, <see cref="Outbound"/> is new and the peer's offer is returned.</summary>
        public Outcome Take(Slice hello, TimeSpan now, out Offer peer)
        {
            peer = null;
            var reader = new Reader(hello);
            if (reader.Fixed(4) != Magic) throw TickdeltaException.Malformed("the peer is not tickdelta");
            ulong from = reader.Fixed(8), echo = reader.Fixed(8);
            int count = (int)reader.Var(1, MaxPieces, "the number of pieces");
            int index = (int)reader.Var(0, count - 1, "the index of a piece");
            Slice data = reader.Rest();
            if (from == 0 || data.Length == 0) throw TickdeltaException.Malformed("a hello has no id or no data");

            if (from == unused || from == ids.From) throw TickdeltaException.Malformed("the peer echoes what this end sends");
            if (from == ids.To) return Outcome.FromPresentPeer;
            if (echo != 0 && echo != unused && echo != ids.From) return Outcome.Nothing;
            if (!Collect(from, count, index, data)) return Outcome.Nothing;
            if (echo != unused)
            {
                answer = new Direction(unused, from);
                return Outcome.Nothing;
            }
            peer = Offer.Read(JoinPieces(), own);
            suspicion = TimeSpan.FromMilliseconds(Math.Min(own.NewestVersion, peer.NewestVersion) == 1 ? 1500 : 1750);
            ulong next = DrawId();
            answer = ids = new Direction(unused, from);
            unused = next;
            confirmed = false;
            nextPiece = pieceCount;
            openedAt = now;
            gap = firstGap;
            repeatAt = now + gap;
            return Outcome.Open;
        }

        /// <summary>Writes the next piece of a hello into an empty packet, if one is due.</summary>
        public bool TryWrite(Writer packet, int packetSize, TimeSpan now)
        {
            if (nextPiece == pieceCount && !TryStartHello(packetSize, now)) return false;

            // The cuts depend on the count alone, so that the pieces of repeated hellos fit together.
            int start = offer.Length * nextPiece / pieceCount, end = offer.Length * (nextPiece + 1) / pieceCount;
            body.Clear();
            body.Fixed(4, Magic);
            body.Fixed(8, sending.From);
            body.Fixed(8, sending.To);
            body.Var(pieceCount);
            body.Var(nextPiece++);
            body.Bytes(offer.Cut(start, end - start));
            sending.WriteControl(packet, Kind.Hello, body.Written);
            return true;
        }

        /// <summary>Ends all repeats. An answer that is owed still goes, so that the peer sees for itself why the ends cannot agree.</summary>
        public void Stop()
        {
            repeatAt = TimeSpan.MaxValue;
        }

        bool TryStartHello(int packetSize, TimeSpan now)
        {
            if (answer != null)
            {
                sending = answer.Value;
                answer = null;
            }
            else if (Deadline <= now)
            {
                lastWasCall = !HasSession || confirmed || now - openedAt >= suspicion && !lastWasCall;
                sending = new Direction(HasSession ? ids.From : unused, lastWasCall ? 0 : ids.To);
                repeatAt = now + gap;
                gap = gap + gap < longestGap ? gap + gap : longestGap;
            }
            else
            {
                return false;
            }
            int room = packetSize - PieceOverhead;
            pieceCount = (offer.Length + room - 1) / room;
            nextPiece = 0;
            return true;
        }

        /// <summary>Keeps a piece, and returns whether the hello should be acted on.</summary>
        bool Collect(ulong from, int count, int index, Slice data)
        {
            if (from != collectingFrom || count != pieces.Length)
            {
                collectingFrom = from;
                pieces = new byte[count][];
                missingPieces = count;
                collectedBytes = 0;
            }
            if (pieces[index] != null) return missingPieces == 0 && index == 0;
            if (data.Length > Offer.MaxSize - collectedBytes) throw TickdeltaException.Malformed($"an offer has more than {Offer.MaxSize} bytes");
            pieces[index] = data.ToArray();
            collectedBytes += data.Length;
            return --missingPieces == 0;
        }

        Slice JoinPieces()
        {
            var joined = new Writer();
            foreach (byte[] piece in pieces) joined.Bytes(new Slice(piece));
            return joined.Written;
        }

        ulong DrawId()
        {
            ulong id = instanceIds();
            if (id == 0 || id == unused) throw new InvalidOperationException("Config.InstanceIds returned 0, or the same id twice");
            return id;
        }

        static ulong RandomId() => Randomness.Draw() | 1;
    }
}
