using System;

namespace Tickdelta
{
    /// <summary>Part of an array. .NET Standard 2.0 has no Span, and its ArraySegment no indexer.</summary>
    internal readonly struct Slice
    {
        public static readonly Slice Empty = new Slice(new byte[0]);

        public readonly byte[] Array;
        public readonly int Offset;
        public readonly int Length;

        public Slice(byte[] array, int offset, int length)
        {
            Array = array;
            Offset = offset;
            Length = length;
        }

        public Slice(byte[] array) : this(array, 0, array.Length) { }

        public static Slice Of(ArraySegment<byte> bytes) =>
            bytes.Array == null ? Empty : new Slice(bytes.Array, bytes.Offset, bytes.Count);

        public int End => Offset + Length;

        public byte this[int index] => Array[Offset + index];

        public Slice Cut(int from, int length) => new Slice(Array, Offset + from, length);

        public Slice From(int from) => new Slice(Array, Offset + from, Length - from);

        public ArraySegment<byte> Segment => new ArraySegment<byte>(Array ?? Empty.Array, Offset, Length);

        public void CopyTo(byte[] to, int at) => Buffer.BlockCopy(Array, Offset, to, at, Length);

        public byte[] ToArray()
        {
            var copy = new byte[Length];
            CopyTo(copy, 0);
            return copy;
        }

        public bool SameAs(Slice other)
        {
            if (Length != other.Length) return false;
            for (int i = Offset, j = other.Offset, end = End; i < end; i++, j++)
            {
                if (Array[i] != other.Array[j]) return false;
            }
            return true;
        }
    }
}
