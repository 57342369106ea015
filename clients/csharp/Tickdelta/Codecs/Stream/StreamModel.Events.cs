using System;

namespace Tickdelta
{
    // The steps within a message: gaps, changes, literals and jumps.
    internal abstract partial class StreamModel
    {
        static readonly byte[] changeClasses = { 0, 1, 1, 2, 3, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3 };

        // For the places 9 to 14.
        static readonly byte[] leastOffsets = { 1, 2, 4, 6, 10, 18 }, offsetBits = { 0, 1, 1, 2, 3, 4 };

        protected uint Source => pos - (uint)distance;

        protected void BeginEvent(int next)
        {
            kind = next;
            last.Adjacent = 0;
            last.Spreads = false;
        }

        protected int KindAt(int place, int next)
        {
            bool isHeld = distance + inserted <= Window;
            uint at = Source - (uint)inserted & Mask;
            int value = isHeld ? values[at] : 0, mark = isHeld ? marks[at] : 0, lost = 256 * One(inserted > 0);
            if (mark >= Hot) mark &= 143;
            return Say(Topic.Kind, 4096 + 256 * One(place >= 16) + mark, place * 32 + kind, value + lost, values[pos - 1 & Mask] + lost, next);
        }

        protected uint Operand(Topic topic, uint value) =>
            Number(topic, kind, distance + inserted <= Window ? values[Source - (uint)inserted & Mask] : 0, values[pos - 1 & Mask], value);

        /// <summary>Codes bytes that are copied from nowhere. A decoder passes none.</summary>
        protected void Literals(int length, Slice bytes, bool plain)
        {
            plain = length >= ShortestPlainRun && Raw(1, One(plain)) == 1;
            for (int i = 0; i < length; i++)
            {
                int value = i < bytes.Length ? bytes[i] : 0;
                if (plain)
                {
                    value = Raw(8, value);
                }
                else
                {
                    int a = values[pos - 1 & Mask], b = values[pos - 2 & Mask], progress = Math.Min(length - i, 3) + 4 * One(i > 0);
                    int high = Say(Topic.High, progress, a, a >> 4, (a >> 4) + (b & 240), value >> 4);
                    value = high * 16 + Say(Topic.Low, high, a * 16 + high, progress * 16 + high, (a & 240) + high, value & 15);
                }
                Put(value, length <= 4 ? 142 : i == 0 ? 5 : 0, 0);
            }
            Wrote(length);
            inserted = Math.Min(inserted + length, Window);
        }

        /// <summary>The distance that takes a copy back to where it was before its last long jump.</summary>
        protected long HomeDistance(uint at) => Math.Min(at - home, 1u << 30);

        /// <summary>Codes the distance of a jump of the present kind.</summary>
        protected long NewDistance(int to)
        {
            long stop = distance + inserted, back = HomeDistance(pos);
            switch (kind)
            {
                case Stay: return distance;
                case Resume: return stop;
                case Drop: return stop - 1;
                case Home: return back;
                case Former: return former;
                case Far:
                    int bits = Say(Topic.Operand, 1, 10, 10 + 32 * One(away), 10 + 32 * One(inserted > 0), BitLength(to) - 1);
                    return (1 << bits) + Raw(bits, to - (1 << bits));
                case Skip: return stop - Operand(Topic.Operand, (uint)(stop - to));
                case Repeat: return stop + Operand(Topic.Operand, (uint)(to - stop));
                case PastHome: return back - Operand(Topic.Operand, (uint)(back - to));
                case BeforeHome: return back + Operand(Topic.Operand, (uint)(to - back));
                default: return Operand(Topic.Operand, (uint)to);
            }
        }

        protected void Jump(long to)
        {
            if (to < 1 || to > Reach) throw TickdeltaException.Malformed("a copy starts outside the history");
            int stop = distance + inserted;
            bool far = kind == Far || kind == Near;
            if (Math.Abs(to - stop) > 24 && !(far && away)) home = pos - (uint)stop;
            if (to != distance) former = distance;
            distance = (int)to;
            inserted = 0;
            away = far;
            scar = 2 + kind;
        }

        /// <summary>Measures the cold bytes that the copy would take next.</summary>
        protected Gap NextGap()
        {
            var gap = default(Gap);
            int most = Math.Min(distance, 64);
            for (uint at = Source; !last.Spreads && gap.Size < most && marks[at & Mask] < Hot; at++)
            {
                gap.Size++;
                if (marks[at & Mask] != 0) gap.Warm++;
            }
            gap.IsFull = gap.Size == most;
            gap.EndsAtWall = gap.IsFull || marks[Source + (uint)gap.Size & Mask] == Separator;
            return gap;
        }

        protected int AtWall(Gap gap, int next)
        {
            int wall = 16 + One(gap.IsFull);
            return Say(Topic.Kind, wall * 64 + BitLength(gap.Size) + 8 * Math.Min(gap.Warm, 7), wall * 32 + kind + 16 * last.Adjacent,
                65536 + wall * 256 + values[Source & Mask], 65536 + M(reference).Shape * 2 + (M(count - 1).Shape & 1), next);
        }

        /// <summary>Lets a copy go on after a full gap.</summary>
        protected void CrossWall()
        {
            last.Adjacent = 0;
            if (distance < 64) distance *= 2;
        }

        protected void Pass(int length)
        {
            for (int i = 0; i < length; i++)
            {
                uint from = Source & Mask;
                Put(values[from], Math.Max(marks[from], scar), 0);
                scar = 0;
            }
            scar = 0;
            Wrote(length);
        }

        /// <summary>Moves to an event in a gap, and returns its kind.</summary>
        protected int Within(Gap gap, int offset, int next)
        {
            int size = gap.Size;
            if (size == 0) return KindAt(0, next);
            int edges = 16 * One(IsWarm(size - 1));
            for (int i = 0; i < Math.Min(size, 4); i++) edges += One(IsWarm(i)) << i;
            int length = size <= 8 ? size : 6 + 2 * (size / 8), after = last.Adjacent * (1 + (last.Classes & 3));
            int rank = 0;
            for (int i = 1; i < offset; i++) rank += One(IsWarm(i));
            int place = Say(Topic.Place, 2 * Math.Min(gap.Warm, 12) + One(gap.EndsAtWall), length * 256 + values[Source & Mask], edges,
                kind + 16 * after, PlaceOf(offset, size, rank));

            if (place <= 2) offset = place == 0 ? size : place == 1 ? 0 : size - 1;
            else if (place <= 8) offset = WarmAt(place <= 6 ? place - 3 : place == 7 ? 4 + Raw(1, rank - 4) : 6 + Raw(2, rank - 6), size);
            else if (place <= 14) offset = leastOffsets[place - 9] + Raw(offsetBits[place - 9], offset - leastOffsets[place - 9]);
            else offset = Raw(BitLength(size - 1), offset);
            if (place != 0 && offset >= size) throw TickdeltaException.Malformed("an event lies outside its gap");
            Pass(offset);
            return KindAt(place, next);
        }

        bool IsWarm(int offset) => marks[Source + (uint)offset & Mask] != 0;

        int PlaceOf(int offset, int size, int rank)
        {
            if (offset == size) return 0;
            if (offset == 0) return 1;
            if (offset == size - 1) return 2;
            if (IsWarm(offset) && rank < 10) return rank < 4 ? 3 + rank : rank < 6 ? 7 : 8;
            int place = 9;
            while (place < 15 && offset >= leastOffsets[place - 9] + (1 << offsetBits[place - 9])) place++;
            return place;
        }

        int WarmAt(int rank, int size)
        {
            for (int offset = 1; offset < size; offset++)
            {
                rank -= One(IsWarm(offset));
                if (rank < 0) return offset;
            }
            return size;
        }

        /// <summary>Codes the byte after a gap, and passes both. A negative value is an escape, for which it returns false.</summary>
        protected bool Change(Gap gap, int value)
        {
            uint at = Source + (uint)gap.Size & Mask;
            int old = values[at], mark = marks[at], cold = One(mark < Hot);
            int step = cold == 1 ? 0 : steps[at], before = cold == 1 ? 0 : mark & 15, steady = mark >> 6 & 1;
            int stepped = (byte)(old + step), predicted = steady == 1 ? stepped : old;
            uint key = (uint)((1 << 24) + (before != 0 ? step : 0) * 65536 + old * 256), slot = Hash(key) >> 22;
            int heard = One(echoes[slot] >> 8 == key >> 8), echo = heard == 1 ? (byte)echoes[slot] : (byte)(old - step);
            int adjacent = gap.Size == 0 ? last.Adjacent : 0, c0 = cold == 1 ? 15 + 16 * Math.Min(mark, 2) : mark & 63;

            int[] rows = Mixer.Rows;
            rows[0] = c0;
            rows[1] = One(before != 0) + 2 * One(c0 >= 16) + 4 * cold + 8 * One(last.Symbol == 0) + 16 * last.WasStill + 32 * adjacent;
            rows[2] = last.Symbol + 16 * adjacent + 32 * last.Adjacent;
            rows[3] = last.Carry * adjacent + 4 * steady + 8 * Motion((sbyte)step);
            rows[4] = heard + 2 * One(echo == old) + 4 * One(echo == stepped) + 8 * One(old == 0) + 16 * One(stepped == 0) + 32 * cold;
            rows[5] = (int)(Hash((uint)old) >> 26) ^ 32 * cold;
            rows[6] = BitLength(gap.Size) + 8 * Math.Min(BitLength(gap.Warm), 3) + 32 * One(distance > gap.Size + 1 && marks[at + 1 & Mask] >= Hot);
            rows[7] = last.Classes;
            for (int i = 0; i < 8; i++) rows[i] = (64 * i + rows[i]) * Mixer.RowWords;

            int miss = (sbyte)(value - predicted);
            int symbol = value < 0 ? Escape : value == old ? 0 : value == stepped ? 1 : value == echo ? 2 : value == 0 ? 3 : SymbolOfMiss(miss);
            symbol = Mixed(8, changeRate, symbol);
            if (symbol == Escape) return false;
            value = symbol == 0 ? old : symbol == 1 ? stepped : symbol == 2 ? echo : symbol == 3 ? 0 : (byte)(predicted + Miss(symbol, miss));

            echoes[slot] = key + (uint)value;
            changesSeen++;
            int moved = (sbyte)(value - old);
            last = new LastChange
            {
                Symbol = symbol, Adjacent = 1, Carry = old + moved > 255 ? 2 : old + moved < 0 ? 3 : 1,
                Classes = (last.Classes * 4 + changeClasses[symbol]) % 64, WasStill = One(before == 0), Spreads = cold == 1 && moved != 0,
            };
            if (symbol != 0) mark = Hot + 16 * changeClasses[before] + symbol + 64 * One(Math.Abs((int)(sbyte)(moved - step)) < Math.Abs(moved));
            else if (cold == 0) mark = before == 0 || (mark & 48) == 0 ? 1 : Hot + 16 * changeClasses[before];
            Pass(gap.Size);
            Put(value, mark, moved != 0 ? moved : step);
            Wrote(1);
            return true;
        }

        static int SymbolOfMiss(int miss)
        {
            int bits = BitLength(Math.Abs(miss));
            return bits == 8 ? 4 : bits <= 3 ? 3 + 2 * bits + One(miss < 0) : 7 + bits;
        }

        int Miss(int symbol, int miss)
        {
            if (symbol == 4) return 128;
            int bits = symbol <= 10 ? (symbol - 5) / 2 : symbol - 8, rest = Math.Abs(miss) - (1 << bits);
            if (symbol <= 10) return ((1 << bits) + Raw(bits, rest)) * (symbol % 2 == 1 ? 1 : -1);
            int raw = Raw(bits + 1, 2 * rest + One(miss < 0));
            return ((1 << bits) + (raw >> 1)) * (raw % 2 == 0 ? 1 : -1);
        }

        static int Motion(int step)
        {
            int size = Math.Abs(step);
            return size == 0 ? 0 : size == 1 ? 1 + One(step < 0) : size < 8 ? 3 + One(step < 0) : size < 32 ? 5 : size < 128 ? 6 : 7;
        }

        protected struct Gap
        {
            public int Size, Warm;
            public bool IsFull, EndsAtWall;
        }
    }
}
