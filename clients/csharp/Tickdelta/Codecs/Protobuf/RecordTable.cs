using System;

namespace Tickdelta.Records
{
    internal enum Form : byte { Varint, Fixed32, Fixed64, Byte, Stream, Tick, Text, Loose, Group, List, Kind }

    /// <summary>
    /// The table of docs/codecs/protobuf-format.md. Its parts name each other by index, with <see cref="None"/> for none, so that
    /// a copy is a few block moves and allocates nothing.
    /// </summary>
    internal sealed class RecordTable
    {
        public const int None = -1, Guesses = 6, UsualColumns = 256;

        public readonly Table<Column> Columns = new Table<Column>();
        public readonly Table<Motion> Motions = new Table<Motion>();

        /// <summary>For each motion, the errors of its guesses for slots at rest, and then for those that have just moved.</summary>
        public readonly Table<int> Errors = new Table<int>();
        public readonly ulong[] Votes = new ulong[1024 * Mixer.RowWords];
        public Population Population = new Population();
        public uint Now;
        public int PlainUses, LetterUses;

        public RecordTable()
        {
            Clear();
        }

        public int SchemaWeight => 4 * Columns.Count + 6 * Motions.Count;

        public int Weight => SchemaWeight + Population.Weight;

        public long Size => 8L * Votes.Length + 136L * Columns.Items.Length + 96L * Motions.Items.Length + 4L * Errors.Items.Length + Population.Size;

        /// <summary>A field takes two bytes or more, but one that is absent takes none and still has a slot.</summary>
        public static int UsualWeight(int bytes, bool isBlock) => Sweep.Capacity(bytes, isBlock);

        public void Reserve(int bytes, bool isBlock)
        {
            Columns.Reserve(UsualColumns);
            Motions.Reserve(UsualColumns / 2);
            Errors.Reserve(UsualColumns * Guesses);
            Population.Reserve(UsualWeight(bytes, isBlock));
        }

        public void Clear()
        {
            Columns.Count = Motions.Count = Errors.Count = PlainUses = LetterUses = 0;
            Columns.Add(Column.Make(Form.List, None, None, 0));
            Array.Clear(Votes, 0, Votes.Length);
            Population.Clear();
            Now = 0;
        }

        public void CopyFrom(RecordTable other)
        {
            Columns.CopyFrom(other.Columns);
            Motions.CopyFrom(other.Motions);
            Errors.CopyFrom(other.Errors);
            Array.Copy(other.Votes, Votes, Votes.Length);
            Population.CopyFrom(other.Population);
            Now = other.Now;
            PlainUses = other.PlainUses;
            LetterUses = other.LetterUses;
        }
    }

    internal struct Column
    {
        public Form Form;
        public int Number, Style, Bias, Parent, Kind, Depth, FirstChild, NextSibling, Slot;
        public int Uses, Churn, Lean, Scale, Echo, Motion;
        public RecentValues Recent;
        public long BirthStep;

        /// <summary>A list's latest kinds.</summary>
        public uint Kinds;

        // These are a kind's.
        public int Width, Actions, Stirs, Latest;

        public static Column Make(Form form, int parent, int kind, int depth) => new Column
        {
            Form = form, Parent = parent, Kind = kind, Depth = depth, FirstChild = RecordTable.None, NextSibling = RecordTable.None,
            Echo = RecordTable.None, Motion = RecordTable.None, Latest = RecordTable.None,
        };
    }

    /// <summary>A column's four latest distinct values.</summary>
    internal struct RecentValues
    {
        public ulong First, Second, Third, Fourth;

        public ulong this[int place] => place == 0 ? First : place == 1 ? Second : place == 2 ? Third : Fourth;

        public void Note(ulong value)
        {
            if (value == First) return;
            if (value != Second && value != Third) Fourth = Third;
            if (value != Second) Third = Second;
            Second = First;
            First = value;
        }
    }

    internal struct Motion
    {
        public int Column, Uses, Steps, Lead, Turn;
        public Link Held, Trial;
        public Ranking AtRest, Moving;
        public long Step, Grid;
    }

    /// <summary>The two guesses that have done best.</summary>
    internal struct Ranking
    {
        public byte Best, Second;
    }

    /// <summary>A guess in proportion to what another column does.</summary>
    internal struct Link
    {
        /// <summary>0 for none, as the root is never a source.</summary>
        public int Source;
        public int Input, Uses;
        long gain, weight;

        public long Predict(long x) => x * gain + 32768 >> 16;

        /// <summary>Returns the length of the error before learning.</summary>
        public int Learn(long x, long step)
        {
            int error = Reading.Length(step - Predict(x));
            Uses = Math.Min(Uses + 1, 255);
            if (x == 0 || Reading.Length(x) > 40 || Reading.Length(step) > 40) return error;
            long miss = step * 65536 - x * gain, most = (Math.Abs(x * gain) >> 3) + 65536;
            if (Uses > 2) miss = Bits.Clamp(miss, -most, most);
            weight += Math.Abs(x) - (weight >> 6);
            long change = Math.Abs(miss) / weight;
            gain = Bits.Clamp(gain + (miss < 0 == x < 0 ? change : -change), -(1 << 22), 1 << 22);
            return error;
        }
    }
}
