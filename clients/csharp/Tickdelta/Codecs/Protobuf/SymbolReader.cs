using System;

namespace Tickdelta.Records
{
    internal enum Topic
    {
        Mode, Length, Top, Scale, NextKind, Action, IsChanged, Announce, Form, Number, Style, Index, Grid, TextSize, Shared, Letter, Edit, Bias, Mark, Stir,
    }

    /// <summary>Reads the symbols of a payload of records, under a table's votes.</summary>
    internal sealed class SymbolReader
    {
        static readonly byte[] rates = { 255, 255, 255, 255, 255, 250, 220, 190, 165, 145, 130, 118, 108, 102, 98, 94, 92 };

        readonly Mixer mixer;
        RecordTable table;

        public SymbolReader()
        {
            mixer = new Mixer(Range);
        }

        public RangeDecoder Range { get; } = new RangeDecoder();

        public static int Pace(ref int uses)
        {
            int rate = rates[Bits.Length((ulong)uses)];
            uses = Math.Min(uses + 1, 32768);
            return rate;
        }

        public static void Require(bool holds, string what)
        {
            if (!holds) throw TickdeltaException.Malformed("a payload of protobuf has " + what);
        }

        public void Start(RecordTable voter, Slice payload)
        {
            table = voter;
            Range.Start(payload);
            mixer.Start();
        }

        public int Symbol(int rate, Topic topic, int subject, int a, int b, int c, int shared)
        {
            uint own = (uint)(subject * 32 + (int)topic + 1) * 0x2C1B3C6D;
            own ^= own >> 15;
            int[] rows = mixer.Rows;
            rows[0] = Row(own + 4 * (uint)a);
            rows[1] = Row(own + 4 * (uint)b + 1);
            rows[2] = Row(own + 4 * (uint)c + 2);
            rows[3] = (int)((uint)(shared * 32 + (int)topic) * 0x85EBCA6B >> 24) * Mixer.RowWords;
            return mixer.Symbol(table.Votes, 4, rate);
        }

        public int Plain(Topic topic, int context) => Symbol(Pace(ref table.PlainUses), topic, 0, context, context, 0, 0);

        public ulong Count(Topic topic, int context)
        {
            int length = 0;
            for (int part = 15; part == 15 && length < 75; length += part) part = Plain(topic, context << 7 | length);
            Require(length <= 64, "a number of more than 64 bits");
            if (length < 2) return (ulong)length;
            int top = Math.Min(length - 1, 4);
            return Magnitude(length, top, Plain(topic, context << 7 | length | 1 << 20));
        }

        /// <summary>Completes a number from its length and some of the bits below its highest.</summary>
        public ulong Magnitude(int length, int top, int high) => (ulong)(1 << top | high & (1 << top) - 1) << length - 1 - top | Range.Raw(length - 1 - top);

        static int Row(uint key) => (256 + (int)((ulong)(key * 0x9E3779B1) * 768 >> 32)) * Mixer.RowWords;
    }
}
