using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Joins parts into snapshots, and acks them.</summary>
    internal sealed class Reassembly
    {
        const int MaxAbandonedInARow = 256;

        readonly List<Assembly> open = new List<Assembly>();
        readonly Stack<Assembly> spare = new Stack<Assembly>();
        readonly Writer joined = new Writer(), bitmap = new Writer();
        readonly Limits limits;
        readonly Stats stats;
        readonly Pool pool;
        readonly Replies replies;
        readonly int maxHeader;
        int abandonedInARow;

        public Reassembly(Limits limits, Stats stats, Pool pool, Replies replies, int version)
        {
            maxHeader = version == 1 ? Wire.MaxHeader : Wire.MaxHeaderOfVersion2;
            this.limits = limits;
            this.stats = stats;
            this.pool = pool;
            this.replies = replies;
        }

        public int Count => open.Count;

        /// <summary>Takes a part, and returns the whole snapshot if it was the last. That is valid until the next call.</summary>
        public bool TryComplete(Part part, out Slice snapshot)
        {
            snapshot = Slice.Empty;
            Assembly assembly = Find(part) ?? Open(part);
            if (assembly.Count != part.Count) throw TickdeltaException.Malformed("the parts of a snapshot disagree on their number");
            if (assembly.Has(part.Index))
            {
                stats.Drop(DropReason.Duplicate);
            }
            else if ((long)assembly.Size + part.Data.Length - maxHeader > limits.Incoming)
            {
                Close(assembly);
                throw TooLarge();
            }
            else
            {
                assembly.Add(part.Index, part.Data);
            }
            if (part.WantsAck) replies.Var(part.Stream).Var(part.Target).Var(assembly.Leading).Bytes(assembly.Bitmap(bitmap)).As(Kind.PartAck);
            if (assembly.Leading < assembly.Count) return false;

            joined.Clear();
            assembly.Join(joined);
            Close(assembly);
            abandonedInARow = 0;
            snapshot = joined.Written;
            return true;
        }

        /// <summary>Tells the sender to stop sending a target that is of no use.</summary>
        public void Decline(Part part)
        {
            if (part.WantsAck) replies.Var(part.Stream).Var(part.Target).Var(part.Count).As(Kind.PartAck);
        }

        /// <summary>Forgets what an install has made useless.</summary>
        public void Prune(InboundStream stream)
        {
            abandonedInARow = 0;
            for (int i = open.Count - 1; i >= 0; i--)
            {
                if (open[i].Stream == stream.Id && stream.Judge(open[i].Target) != null) Abandon(i, DropReason.Incomplete);
            }
        }

        public bool Has(ushort stream, long target)
        {
            foreach (Assembly assembly in open)
            {
                if (assembly.Stream == stream && assembly.Target == target) return true;
            }
            return false;
        }

        public void Forget(ushort stream)
        {
            for (int i = open.Count - 1; i >= 0; i--)
            {
                if (open[i].Stream == stream) Abandon(i, DropReason.Incomplete);
            }
        }

        public void WarmUp(int bytes)
        {
            joined.Reserve(bytes);
            bitmap.Reserve(Assembly.MaxBitmap);
            open.Capacity = Math.Max(open.Capacity, 8);
            while (spare.Count < 8) spare.Push(new Assembly(pool));
        }

        public void Abandon(int index, DropReason reason)
        {
            stats.Drop(reason);
            Close(open[index]);
        }

        Assembly Find(Part part)
        {
            foreach (Assembly assembly in open)
            {
                if (assembly.Stream != part.Stream || assembly.Target != part.Target) continue;

                // The one least recently heard of stays first, to be abandoned first.
                open.Remove(assembly);
                open.Add(assembly);
                return assembly;
            }
            return null;
        }

        Assembly Open(Part part)
        {
            if (part.Count - maxHeader > limits.Incoming) throw TooLarge();
            if (open.Count - limits.Streams >= limits.PendingRecords)
            {
                Abandon(0, DropReason.Incomplete);
                if (++abandonedInARow > MaxAbandonedInARow) throw new TickdeltaException(ErrorCause.Misbehaving, "the peer starts snapshots and finishes none");
            }
            Assembly assembly = spare.Count > 0 ? spare.Pop() : new Assembly(pool);
            assembly.Open(part.Stream, part.Target, part.Count);
            open.Add(assembly);
            return assembly;
        }

        void Close(Assembly assembly)
        {
            open.Remove(assembly);
            assembly.Close();
            spare.Push(assembly);
        }

        TickdeltaException TooLarge() => new TickdeltaException(ErrorCause.TooLarge, $"the parts of a snapshot exceed the limit of {limits.Incoming} bytes");
    }

    /// <summary>A piece of a snapshot.</summary>
    internal struct Part
    {
        public ushort Stream;
        public long Target;
        public int Count, Index;
        public bool WantsAck;
        public Slice Data;

        public static Part Read(ref Reader body)
        {
            var part = new Part { Stream = Wire.Stream(ref body), Target = body.Var(1, Wire.MaxNumber, "the target") };
            long countAndAck = body.Var(2, 2 * Wire.MaxParts + 1, "twice the number of parts");
            part.Count = (int)(countAndAck / 2);
            part.WantsAck = countAndAck % 2 != 0;
            part.Index = (int)body.Var(0, part.Count - 1, "the index of a part");
            part.Data = body.Rest();
            if (part.Data.Length == 0) throw TickdeltaException.Malformed("a part is empty");
            return part;
        }

        public void Write(Writer body)
        {
            body.Var(Stream);
            body.Var(Target);
            body.Var(2 * Count + (WantsAck ? 1 : 0));
            body.Var(Index);
            body.Bytes(Data);
        }
    }
}
