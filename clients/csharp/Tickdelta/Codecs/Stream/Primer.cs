using System;

namespace Tickdelta
{
    /// <summary>The votes that every stream of learned starts with.</summary>
    internal static class Primer
    {
        // The lines of primer.hex, which are part of the format.
        static readonly string[] payloads =
        {
            "de73bd9a1a0d6d9d", "d8306c78ab62", "c9bc5b9a", "b5d75a02", "8d36bf9b",
            "00e20d0a082b749ec7a15cb250888052f3e0700a03310c4d8dd683dac5e9b1", "013b183c01c8271fd88aecba8f", "01f7e1638dd2b2e1172e9e27",
            "466631a726", "041f3d48d16a8498", "1d7d255430", "0124a7", "0210", "b431",
            "a0928fb1e669e7a9ce22b009f245070d1452cf14b54676dfca0e01b877e7", "1df42d6df23125f1a2a309350913bdffafa396d185d626a0ad69c0b3eb",
            "121f3a19a5b6c2090f913b4236c472f78e02ec4e837573f0ffea0b250a05", "e7480f480bf5", "e2e90ec13a", "1d31", "0c8b", "19fc",
            "fc01ca99f5d1ea8aa5a81c9350b280bb9867047750fb39738f5318", "0c145634e4f93d88aad6533973647742e3d6692a", "00913ddaf232", "0dbb2f",
            "3385c254e5be3b", "7debf721e286bbb0dd63b997", "9e08", "088575632d246cbae0", "0d3be2fe68", "3cc5a80da6f9",
            "fbfebbcea8ace3d4f9654fc88fd1453ab7ebea9879bb", "4f4f4143c7c9d8c743c8d312", "595e024508b587", "0d154aaf3d245058365c80466c",
            "40bb11bb039d", "145c", "216966", "4491a3", "363d34", "eb7dd335883b", "b5f06051", "dda47e", "8af691", "ca7d",
            "4fa4a662925624cdc15e378bcafb31d44d2416cd4fca0f096e89", "08c0ed17c478bb0c7fe1672a8edde4c42c11db9a2407e9371b023394300c276f3c317e",
            "eff51b7ba1bf663b381b7b2655a007fc0a1e05", "0126f6f8d4375f9984f7", "81b11e838b06d8f97b2628", "7609e6a1d9b00860c2d0c0cd6871",
            "a37ad7b84dfb347a2d58aa51257184b9952765d6e5df8c46dd", "08aab672968389e4a3fdd90cc75a3aca59b0bb35c9976750",
        };

        /// <summary>Shared, so copy them before use.</summary>
        public static readonly ulong[] Votes = Learn();

        static ulong[] Learn()
        {
            var decoder = new StreamDecoder(null);
            var block = new Block();
            var payload = new Writer();
            foreach (string hex in payloads)
            {
                payload.Clear();
                for (int i = 0; i < hex.Length; i += 2) payload.Byte(Convert.ToByte(hex.Substring(i, 2), 16));
                block.Clear();
                decoder.Decode(payload.Written, block);
            }
            return decoder.Votes;
        }
    }
}
