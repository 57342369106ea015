using System;

namespace Tickdelta
{
    /// <summary>The baseline followed by the target as far as it is rebuilt, with the warm bits of both.</summary>
    internal sealed class Window
    {
        const int MaxState = 1 << 29;

        Slice baseline;
        Writer target;
        WarmBits oldWarm, newWarm;

        /// <summary>How far back the source of the next byte lies.</summary>
        public int Distance;

        /// <summary>The position of the next byte.</summary>
        public int Position { get; private set; }

        /// <summary>The length of the baseline, which is the position of the target's first byte.</summary>
        public int Start => baseline.Length;

        public int Source => Position - Distance;

        public int Upcoming => Distance == 0 ? 0 : this[Source];

        public byte this[int position] => position < baseline.Length ? baseline[position] : target.Array[position - baseline.Length];

        public void Open(Slice from, WarmBits fromWarm, Writer to, WarmBits toWarm)
        {
            if (from.Length > MaxState) throw TooLarge();
            baseline = from;
            oldWarm = fromWarm;
            target = to;
            newWarm = toWarm;
            Position = Distance = from.Length;
        }

        public int Preceding(int count) => Position - count < Start ? 0 : this[Position - count];

        /// <summary>Checks that the target may grow by that much.</summary>
        public int Allow(long count)
        {
            if (count > target.Room || count > MaxState - target.Length) throw TooLarge();
            return (int)count;
        }

        public void Warm(int position) => newWarm.Set(position - Start);

        public void Put(int value)
        {
            Allow(1);
            target.Byte((byte)value);
            Position++;
        }

        /// <summary>Appends a byte in place of its source.</summary>
        public void Take(int value)
        {
            if (oldWarm.Read(Source, 1) != 0) Warm(Position);
            Put(value);
        }

        public void Copy(long length)
        {
            if (length == 0) return;
            if (Distance == 0) throw TickdeltaException.Malformed("a copy has no source");
            int count = Allow(length), inBaseline = Math.Max(Math.Min(Start - Source, count), 0);
            if (inBaseline > 0)
            {
                newWarm.Inherit(target.Length, oldWarm, Source, inBaseline);
                target.Bytes(baseline.Cut(Source, inBaseline));
            }
            if (count > inBaseline) target.Repeat(Source + inBaseline - Start, (ulong)(count - inBaseline));
            Position += count;
        }

        static TickdeltaException TooLarge() => new TickdeltaException(ErrorCause.TooLarge, "a payload rebuilds more bytes than the limit");
    }
}
