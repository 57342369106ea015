using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>A snapshot that a delta may name. A null memo is the codec's initial one.</summary>
    internal struct Baseline
    {
        public long Target;
        public uint Tick;
        public Slice State;
        public Memo Memo;

        /// <summary>When it is forgotten, once the sender has named a later one.</summary>
        public TimeSpan? Expiry;
    }

    /// <summary>The spare memos that a stream makes along with its first: how many, for which states, and what they may take together.</summary>
    internal struct WarmMemos
    {
        public int Count, StateBytes;
        public long MostBytes;
    }

    /// <summary>The stored snapshots of one stream, by ascending target, and its memos that are free for reuse.</summary>
    internal sealed class Baselines
    {
        readonly List<Baseline> stored = new List<Baseline>();
        readonly Stack<Memo> spareMemos = new Stack<Memo>();
        readonly Pool pool;
        readonly long most;

        WarmMemos warm;

        public Baselines(Pool pool, int records, WarmMemos warm)
        {
            this.warm = warm;
            this.pool = pool;

            // The sender has its baseline and its pending records in play. The rest is for late datagrams.
            most = 2 * (records + 1L);
            stored.Capacity = 2 * warm.Count;
        }

        /// <summary>The size of the memos, in use or spare. The pool counts the states.</summary>
        public long MemoBytes { get; private set; }

        /// <summary>The highest stored target, or 0.</summary>
        public long Newest => stored.Count == 0 ? 0 : stored[stored.Count - 1].Target;

        public bool Holds(long target) => TryFind((ushort)target, out Baseline found) && found.Target == target;

        public bool TryFind(ushort form, out Baseline found)
        {
            for (int i = stored.Count - 1; i >= 0; i--)
            {
                found = stored[i];
                if ((ushort)found.Target == form) return true;
            }
            found = default(Baseline);
            return false;
        }

        public void Store(long target, uint tick, Slice state, Memo memo)
        {
            int at = stored.Count;
            while (at > 0 && stored[at - 1].Target > target) at--;
            stored.Insert(at, new Baseline { Target = target, Tick = tick, State = pool.Copy(state), Memo = memo == null ? null : Copy(memo) });
            if (stored.Count > most) Forget(0);
        }

        /// <summary>Sets the expiry of what lies below a base.</summary>
        public void Retire(long below, TimeSpan expiry)
        {
            for (int i = 0; i < stored.Count && stored[i].Target < below; i++)
            {
                Baseline baseline = stored[i];
                baseline.Expiry = baseline.Expiry ?? expiry;
                stored[i] = baseline;
            }
        }

        public void Expire(TimeSpan now)
        {
            while (stored.Count > 0 && stored[0].Expiry <= now) Forget(0);
        }

        /// <summary>Gives up what the sender will not name again, and the spare memos.</summary>
        public void ShedRetired()
        {
            Expire(TimeSpan.MaxValue);
            while (spareMemos.Count > 0) MemoBytes -= spareMemos.Pop().Size;
        }

        public void Clear()
        {
            while (stored.Count > 0) Forget(stored.Count - 1);
            ShedRetired();
        }

        Memo Copy(Memo memo)
        {
            for (; warm.Count > 0 && MemoBytes < warm.MostBytes; warm.Count--)
            {
                Memo spare = memo.CopyInto(null);
                spare.Reserve(warm.StateBytes);
                spareMemos.Push(spare);
                MemoBytes += spare.Size;
            }
            warm.Count = 0;
            Memo copy = spareMemos.Count > 0 ? spareMemos.Pop() : null;
            MemoBytes -= copy?.Size ?? 0;
            copy = memo.CopyInto(copy);
            MemoBytes += copy.Size;
            return copy;
        }

        void Forget(int index)
        {
            pool.Return(stored[index].State);
            if (stored[index].Memo != null) spareMemos.Push(stored[index].Memo);
            stored.RemoveAt(index);
        }
    }
}
