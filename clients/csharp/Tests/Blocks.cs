using System;
using System.Collections.Generic;

namespace Tickdelta.Tests
{
    /// <summary>Runs a streaming form over files of the Go tests. A block is spelled as the stream, tick and sized bytes of each message.</summary>
    static class Blocks
    {
        public static void Decode(Codec codec, List<Slice> payloads)
        {
            IBlockDecoder decoder = codec.Streaming.NewDecoder(1 << 22);
            var block = new Block(1 << 22);
            foreach (Slice payload in payloads)
            {
                block.Clear();
                decoder.Decode(payload, block);
                Console.WriteLine("x" + Check.Hex(Spell(block).Segment));
            }
        }

        public static Slice Spell(Block block)
        {
            var spelled = new Writer();
            for (int i = 0; i < block.Count; i++)
            {
                spelled.Var(block.At(i).Stream);
                spelled.Var(block.At(i).Tick);
                spelled.Sized(block.Message(i));
            }
            return spelled.Written;
        }

        public static void Encode(Codec codec, List<Slice> blocks)
        {
            IBlockEncoder encoder = codec.Streaming.NewEncoder();
            foreach (Slice spelled in blocks)
            {
                var block = new Block();
                for (var reader = new Reader(spelled); reader.Left > 0;) block.Add(Wire.Stream(ref reader), Wire.Tick(ref reader), reader.Sized());
                var payload = new Writer();
                encoder.Encode(block, payload);
                Console.WriteLine("x" + Check.Hex(payload.Written.Segment));
            }
        }
    }
}
