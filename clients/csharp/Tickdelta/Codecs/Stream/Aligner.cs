using System;

namespace Tickdelta
{
    /// <summary>
    /// Cuts a message into copies and literals. It follows a few ways to code the message side by side, each ending in a copy at
    /// another distance, and takes the one that is cheapest at the end. Costs are rough counts of bits, and no part of the format.
    /// </summary>
    internal sealed class Aligner
    {
        const int MostWays = 12, HashBits = 13, WidestShift = 8, None = -1;
        const int LiteralCost = 7, RunCost = 10, ColdCost = 8, JumpCost = 10, Hopeless = 64, Impossible = 1 << 28;
        const uint Mask = StreamModel.Window - 1;

        readonly byte[] values, marks;

        // By the hash of four bytes, the low bits of the position at which they last began.
        readonly ushort[] lastSeen = new ushort[1 << HashBits];
        readonly Table<Turn> turns = new Table<Turn>();

        // The first way ends in literals, and its distance is that of the copy before them.
        readonly Way[] ways = new Way[MostWays];
        int wayCount, reach;
        Slice message;
        uint start;

        /// <summary>It reads the history of a model.</summary>
        public Aligner(byte[] values, byte[] marks)
        {
            this.values = values;
            this.marks = marks;
        }

        /// <summary>The turns of the last message, the last one first. The copy from its reference, if it has one, lasts until the first turn.</summary>
        public Table<Turn> Plan { get; } = new Table<Turn>();

        public void WarmUp(int bytes)
        {
            turns.Reserve(4 * bytes);
            Plan.Reserve(bytes / 4);
        }

        /// <summary>Plans a message that will enter the history at a position, which reaches so far back.</summary>
        /// <param name="bytes">The message.</param>
        /// <param name="position">Where it will start.</param>
        /// <param name="history">How many bytes before that can be copied.</param>
        /// <param name="byStarts">The distance that lines it up with the start of its reference, or 0 without one.</param>
        /// <param name="byEnds">The distance that lines it up with the end of its reference.</param>
        public void Align(Slice bytes, uint position, int history, int byStarts, int byEnds)
        {
            message = bytes;
            start = position;
            reach = history;
            turns.Count = wayCount = 0;
            ways[wayCount++] = new Way { Cost = Impossible, Turn = None };
            if (byStarts > 0) ways[wayCount++] = new Way { Distance = byStarts, Turn = None };
            else ways[0] = new Way { Turn = AddTurn(None, 0, 0) };

            for (int at = 0; at < message.Length; at++)
            {
                int cheapest = Cheapest(), seen = Note(at);
                Way best = ways[cheapest];
                if (cheapest == 0 || best.Misses != 0 || SourceOf(at, best.Distance) != message[at])
                {
                    if (cheapest != 0 && best.Cost + RunCost < ways[0].Cost)
                    {
                        ways[0] = new Way { Distance = best.Distance, Cost = best.Cost + RunCost, Turn = AddTurn(best.Turn, at, 0) };
                    }
                    for (int shift = -WidestShift; shift <= WidestShift; shift++) Propose(best, at, best.Distance + shift);
                    Propose(best, at, byStarts);
                    Propose(best, at, byEnds);
                    Propose(best, at, seen);
                }
                Advance(at, best.Cost + Hopeless);
            }
            Plan.Count = 0;
            for (int turn = ways[Cheapest()].Turn; turn != None; turn = turns.Items[turn].Before) Plan.Add(turns.Items[turn]);
        }

        int Cheapest()
        {
            int best = 0;
            for (int i = 1; i < wayCount; i++)
            {
                if (ways[i].Cost <= ways[best].Cost) best = i;
            }
            return best;
        }

        /// <summary>Enters a position into the index, and returns the distance to the one that it replaces, which may hold anything.</summary>
        int Note(int at)
        {
            if (at + 4 > message.Length) return 0;
            uint slot = (uint)Bits.Load(message.Array, message.Offset + at, 4) * 0x9E3779B1 >> 32 - HashBits;
            int distance = (ushort)(start + at - lastSeen[slot]);
            lastSeen[slot] = (ushort)(start + at);
            return distance;
        }

        /// <summary>Returns the byte that a copy would take, or <see cref="None"/> for the end of a message.</summary>
        int SourceOf(int at, int distance)
        {
            if (distance <= at) return message[at - distance];
            uint source = start + (uint)(at - distance) & Mask;
            return marks[source] == StreamModel.Separator ? None : values[source];
        }

        /// <summary>Lets a way jump to a distance, if the next bytes are there and no other way gets to it more cheaply.</summary>
        void Propose(Way from, int at, int distance)
        {
            if (distance < 1 || distance > Math.Min(reach + at, StreamModel.Window) || at + 1 == message.Length) return;
            if (SourceOf(at, distance) != message[at] || SourceOf(at + 1, distance) != message[at + 1]) return;
            int shiftBits = Bits.Length((ulong)Math.Abs(distance - from.Distance));
            int cost = from.Cost + JumpCost + Math.Min(2 * shiftBits, 3 + Bits.Length((ulong)distance));

            int place = 1, worst = 1;
            for (; place < wayCount && ways[place].Distance != distance; place++)
            {
                if (ways[place].Cost > ways[worst].Cost) worst = place;
            }
            if (place == MostWays) place = worst;
            if (place < wayCount && ways[place].Cost <= cost) return;
            if (place == wayCount) wayCount++;
            ways[place] = new Way { Distance = distance, Cost = cost, Turn = AddTurn(from.Turn, at, distance) };
        }

        /// <summary>Charges each way for a byte, and drops the copies that cost too much or have met the end of their source.</summary>
        void Advance(int at, int mostCost)
        {
            ways[0].Cost += LiteralCost;
            for (int i = wayCount - 1; i > 0; i--)
            {
                ref Way way = ref ways[i];
                int source = SourceOf(at, way.Distance), moved = Math.Abs((int)(sbyte)(message[at] - source));
                bool isHot = way.Distance > at && marks[start + (uint)(at - way.Distance) & Mask] >= StreamModel.Hot;
                if (moved != 0) way.Cost += 2 + Bits.Length((ulong)moved) + (isHot || (way.Misses & 1) != 0 ? 0 : ColdCost);
                way.Misses = (way.Misses << 1 | (moved != 0 ? 1 : 0)) & 15;
                if (source == None || way.Cost > mostCost) way = ways[--wayCount];
            }
        }

        int AddTurn(int before, int at, int distance)
        {
            turns.Add(new Turn { Before = before, At = at, Distance = distance });
            return turns.Count - 1;
        }

        /// <summary>From a place in the message on, the bytes are copied from a distance, or are literals if that is 0.</summary>
        internal struct Turn
        {
            public int Before, At, Distance;
        }

        struct Way
        {
            // Turn is its last one, and Misses has a bit for each of its last four bytes that differed from its source.
            public int Distance, Cost, Turn, Misses;
        }
    }
}
