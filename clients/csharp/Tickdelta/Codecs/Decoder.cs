namespace Tickdelta
{
    /// <summary>Rebuilds states from the payloads of one codec. It keeps scratch space, so one thread at a time may use it.</summary>
    internal abstract class Decoder
    {
        /// <summary>
        /// Writes the state that a payload rebuilds into an empty target, whose limit bounds the work. A null memo is the initial
        /// one. It returns the state's memo, which is the decoder's own and valid until the next call, or null if the codec has none.
        /// Whatever the payload, it throws nothing but <see cref="TickdeltaException"/>.
        /// </summary>
        public abstract Memo Decode(Slice baseline, Memo memo, Slice payload, Writer target);

        /// <summary>Gives itself the room that states of a size usually need.</summary>
        public virtual void WarmUp(int bytes) { }
    }

    /// <summary>What a codec has learned up to one snapshot.</summary>
    internal abstract class Memo
    {
        /// <summary>The bytes that it takes.</summary>
        public abstract long Size { get; }

        /// <summary>Returns a copy, in the place of a spare memo of the same codec unless that is null.</summary>
        public abstract Memo CopyInto(Memo spare);

        /// <summary>Makes the room that the memo of a state of some size usually needs.</summary>
        public abstract void Reserve(int stateBytes);
    }

    internal sealed class RawDecoder : Decoder
    {
        public override Memo Decode(Slice baseline, Memo memo, Slice payload, Writer target)
        {
            target.Bytes(payload);
            return null;
        }
    }
}
