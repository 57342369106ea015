using System;
using System.Collections.Generic;

namespace Tickdelta.Tests
{
    /// <summary>Prints, for each step of a Go test, the CRC of what its payload decodes to, or "refused". A step is a number and a payload.</summary>
    static class Outcomes
    {
        const int Limit = 1 << 15;

        /// <summary>The number names the baseline: 0 for the empty one, and n for the state of the nth payload that was not refused.</summary>
        public static void OfStates(Codec codec, List<Slice> steps)
        {
            Decoder decoder = codec.NewDecoder(codec.Schema);
            var baselines = new List<Baseline> { new Baseline { State = Slice.Empty } };
            Print(steps, (number, payload) =>
            {
                var state = new Writer(Limit);
                Memo memo = decoder.Decode(baselines[number].State, baselines[number].Memo, payload, state);
                baselines.Add(new Baseline { State = state.Written, Memo = memo?.CopyInto(null) });
                return state.Written;
            });
        }

        /// <summary>The number counts the blocks of a sequence, so 0 starts a new one.</summary>
        public static void OfBlocks(Codec codec, List<Slice> steps)
        {
            IBlockDecoder decoder = null;
            Print(steps, (number, payload) =>
            {
                if (number == 0) decoder = codec.Streaming.NewDecoder(Limit);
                var block = new Block(Limit);
                decoder.Decode(payload, block);
                return Blocks.Spell(block);
            });
        }

        static void Print(List<Slice> steps, Func<int, Slice, Slice> decode)
        {
            foreach (Slice step in steps)
            {
                var reader = new Reader(step);
                try
                {
                    Console.WriteLine(default(Crc32C).Add(decode((int)reader.Var(), reader.Rest())).Value);
                }
                catch (TickdeltaException)
                {
                    Console.WriteLine("refused");
                }
            }
        }
    }
}
