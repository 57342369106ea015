using System.Collections.Generic;
using System.Linq;

namespace Tickdelta
{
    /// <summary>Where the models that all types share lie in <see cref="FieldsMemo.Odds"/>, and how they start.</summary>
    internal static class SharedOdds
    {
        public const int More = 0, PartGap = 2, GenerationStep = PartGap + 16, OddFloat = GenerationStep + 16, Growth = OddFloat + 16,
            Drop = Growth + 16, Head = Drop + 16, Tail = Head + 16, Low = Tail + 16;

        public static readonly ushort[] Initial = new Odds().Bits(1, 1, 512).Bits(1, 0, 2048).Numbers(7).Symbols(9, 32, 1).ToArray();
    }

    /// <summary>The same for a type, from <see cref="TypeModel.Odds"/>.</summary>
    internal static class TypeOdds
    {
        public const int Busy = 0, ComesOrGoes = 64, Comes = 96, Surprise = 128, NewPart = 130, NewGeneration = 134,
            TypeGap = 135, Id = TypeGap + 16, Reference = Id + 32;

        public static readonly ushort[] Initial = new Odds()
            .Bits(4, 1, 128, 2048, 1024, 3072, 1024, 2560, 2048, 3840).Bits(32, 1, 1024)
            .Bits(2, 1, 2048).Bits(14, 1, 256).Bits(16, 1, 2048)
            .Bits(32 + 2 + 4, 0, 2048).Bits(1, 0, 256).Numbers(3)
            .Symbols(1, 4, 0, 8, 16, 4, 8, 4, 2, 1).Symbols(1, 4, 32, 2, 4, 2, 4, 2, 1).ToArray();
    }

    /// <summary>The same for a part, from <see cref="PartModel.Odds"/>.</summary>
    internal static class PartOdds
    {
        public const int Changed = 0, Mode = 32, Length = 64, Sign = 80;

        public static readonly ushort[] Integer = Finish(Flags(8).Symbols(2, 0, 96, 0, 0, 16, 16, 16, 2));
        public static readonly ushort[] Float = Finish(Flags(8).Symbols(2, 0, 64, 4, 48, 16, 8, 8, 2));
        public static readonly ushort[] Blob = Finish(Flags(4).Bits(16, 0, 2048).Symbols(1, 4, 4, 1).Symbols(1, 16, 4, 1, 4, 6, 4, 4, 16, 12, 1));

        static Odds Flags(int groups)
        {
            var odds = new Odds();
            for (int i = 0; i < groups; i++) odds.Bits(1, 0, 512, 2048, 1024, 3072);
            return odds;
        }

        static ushort[] Finish(Odds odds) => odds.Symbols(1, 4, 4, 8, 8, 8, 8, 8, 8, 8, 8, 8, 6, 4, 3, 2, 2, 4).Bits(3, 7, 2048).ToArray();
    }

    /// <summary>The same for a blob's edits, from <see cref="PartModel.Edits"/>.</summary>
    internal static class EditOdds
    {
        public const int Adds = 0, Patches = 4, Jumps = 8, ToEnd = 16, Run = 19, Change = Run + 48, Jump = Change + 16;

        public static readonly ushort[] Initial = new Odds()
            .Bits(1, 1, 1536, 1024, 128, 1536).Bits(1, 1, 2560, 256, 512, 1536)
            .Bits(1, 1, 3968).Bits(7, 1, 768).Bits(3, 0, 2048).Numbers(5).ToArray();
    }

    /// <summary>Builds a row of initial models.</summary>
    internal sealed class Odds
    {
        readonly List<ushort> models = new List<ushort>();

        public Odds Bits(int timesEach, int seen, params int[] chances)
        {
            foreach (int chance in chances) models.AddRange(Enumerable.Repeat(RangeDecoder.Prob(chance, seen), timesEach));
            return this;
        }

        public Odds Symbols(int times, int seen, params int[] weights)
        {
            for (int i = 0; i < times; i++) models.AddRange(RangeDecoder.Symbols(seen, weights));
            return this;
        }

        public Odds Numbers(int times) => Symbols(times, 4, 8, 4, 4, 4, 4, 3, 3, 2, 2, 2, 1);

        public ushort[] ToArray() => models.ToArray();
    }

    internal struct TypeModel
    {
        /// <summary>Where its odds start, or 0 until the type is first met.</summary>
        public int Odds;

        /// <summary>Where its two tables start in <see cref="FieldsMemo.Slots"/>.</summary>
        public int Slots;
        public ulong FirstId;
        public uint Generation;
    }

    internal struct PartModel
    {
        public const int RecentCount = 9;

        public int Odds, Recent;

        /// <summary>Where the odds of a blob's edits start, or 0 until it is first edited.</summary>
        public int Edits;
        public int Size, Uses, OffGrid, Lead;
        public ulong Latest;
        public long Step, Grid;
        public Link Held, Trial;
    }

    /// <summary>What is known of an entity that is young or has changed lately.</summary>
    internal struct History
    {
        public const int Grown = 8;

        /// <summary>The index of its record in the snapshot.</summary>
        public int Record;
        public int Changes, Age;

        /// <summary>Where its parts start in <see cref="FieldsMemo.Moves"/>: those of the last step, then those of the one before.</summary>
        public int Moves;
        public int Last, Earlier;
    }

    internal struct Move
    {
        public int Part;
        public long Step;
    }
}
