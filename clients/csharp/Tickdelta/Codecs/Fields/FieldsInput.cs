using System;

namespace Tickdelta
{
    /// <summary>A payload, read with the models of the memo that is being built. Each model is named by its place in the odds.</summary>
    internal sealed class FieldsInput
    {
        public readonly RangeDecoder Range = new RangeDecoder();
        public readonly FieldsMemo Memo = new FieldsMemo();

        public bool Bit(int model) => Range.Bit(ref Memo.Odds.Items[model]);

        public int Symbol(int models, int index = 0) => Range.Symbol(Memo.Odds.Items, models + index * RangeDecoder.SymbolsSize);

        public ulong Number(int models, int index = 0) => Magnitude(models + index * RangeDecoder.SymbolsSize, 0);

        /// <summary>Reads a number of about the size that a part has come to expect, in units of 2^unit.</summary>
        public ulong Expected(ref PartModel part, int unit) => Magnitude(part.Odds + PartOdds.Length, Math.Max((part.Size + 128 >> 8) - unit - 9, 0));

        ulong Magnitude(int model, int least)
        {
            int length = Symbol(model);
            if (length < 15)
            {
                length = Math.Min(least + length, 64);
            }
            else
            {
                length = (int)Range.Raw(6);
                if (length == 63) length += (int)Range.Raw(1);
            }
            return length == 0 ? 0 : 1UL << length - 1 | Range.Raw(length - 1);
        }
    }
}
