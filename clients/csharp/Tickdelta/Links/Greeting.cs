using System.Security.Cryptography;

namespace Tickdelta
{
    /// <summary>The messages of docs/spec/session-format.md on one channel.</summary>
    internal sealed class Greeting
    {
        public const byte Welcome = 0, Refused = 1, Full = 2, OtherVersion = 3, Probe = 4, Alive = 5;
        public const int TokenSize = 16;

        const ulong MagicAndVersion = 0x017365736474_9CF7;
        const int TagSize = 8, AnswerSize = TagSize + 1 + TokenSize + 4;

        readonly Writer message = new Writer();
        readonly ulong tag = Randomness.Draw();

        public Slice Greet(Slice token)
        {
            message.Clear();
            message.Fixed(8, MagicAndVersion);
            message.Fixed(TagSize, tag);
            message.Bytes(token);
            message.Fixed(4, default(Crc32C).Add(message.Written).Value);
            return message.Written;
        }

        public Slice Signal(byte kind)
        {
            message.Clear();
            message.Fixed(TagSize, tag);
            message.Byte(kind);
            return message.Written;
        }

        /// <summary>Returns the byte after the tag, or null for a packet of the protocol.</summary>
        public byte? KindOf(Slice bytes) => bytes.Length > TagSize && Bits.Load(bytes.Array, bytes.Offset, TagSize) == tag ? bytes[TagSize] : (byte?)null;

        public bool IsAnswer(Slice bytes) => bytes.Length >= AnswerSize && KindOf(bytes) <= OtherVersion
            && default(Crc32C).Add(bytes.Cut(0, bytes.Length - 4)).Value == Bits.Load(bytes.Array, bytes.End - 4, 4);

        /// <summary>Whether a message is not even a damaged or outdated answer.</summary>
        public static bool IsStray(Slice bytes) => bytes.Length != AnswerSize;

        public static Slice TokenOf(Slice answer) => answer.Cut(TagSize + 1, TokenSize);
    }

    internal static class Randomness
    {
        public static ulong Draw()
        {
            var bytes = new byte[8];
            using (var random = RandomNumberGenerator.Create()) random.GetBytes(bytes);
            return Bits.Load(bytes, 0, 8);
        }
    }
}
