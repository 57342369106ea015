using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;

namespace Tickdelta.Tests
{
    static class Measure
    {
        /// <summary>Receives, acks and reads a recorded conversation, and counts the bytes that it allocates after its first four seconds.</summary>
        public static void SteadyState(string path)
        {
            long before = GC.GetAllocatedBytesForCurrentThread();
            var vector = new Vector(path);
            Check.That(GC.GetAllocatedBytesForCurrentThread() > before, "this runtime to count allocations");

            var end = new Endpoint(vector.NewConfig());
            end.WarmUp(4096);
            Playout playout = end.PlayoutOf(1);
            Tracker tracker = vector.Schemas().Values.Select(schema => new Tracker(schema)).FirstOrDefault();
            tracker?.WarmUp(4096);
            var framing = new LengthFraming();
            List<Step> steps = vector.Steps;
            long installed = 0, values = 0;
            for (int i = 0; i < steps.Count; i++)
            {
                if (steps[i].Time < TimeSpan.FromSeconds(4))
                {
                    installed = end.Stats.Installed;
                    before = GC.GetAllocatedBytesForCurrentThread();
                }
                TickdeltaException error = steps[i].Apply(end);
                if (error != null) throw error;
                foreach (Message message in end.Incoming()) values += tracker == null || message.Delivery != Delivery.Latest ? 0 : ReadAll(tracker, message);
                playout.TrySample(steps[i].Time, out PlayoutFrame frame);
                foreach (Packet packet in end.Outgoing(steps[i].Time))
                {
                    for (ArraySegment<byte> framed = framing.Frame(packet.Bytes); framed.Count > 0;) framing.TryRead(ref framed, out ArraySegment<byte> _);
                }
            }
            long allocated = GC.GetAllocatedBytesForCurrentThread() - before;
            installed = end.Stats.Installed - installed;
            Console.WriteLine($"{allocated} bytes allocated for {installed} snapshots; {values} values read; {end.Stats.Memory} bytes held");
            Check.That(installed >= 100 && allocated == 0, "no allocation in a steady state of 100 snapshots or more");
        }

        /// <summary>Does what `tickdelta bench` does: decodes payload i against state i - lag, and keeps the state and its memo.</summary>
        public static void DecodeTime(Codec codec, List<Slice> payloads, int lag, int passes)
        {
            Decoder decoder = codec.NewDecoder(codec.Schema);
            Writer[] states = Enumerable.Range(0, lag + 1).Select(_ => new Writer()).ToArray();
            var memos = new Memo[lag + 1];
            long[] best = Enumerable.Repeat(long.MaxValue, payloads.Count).ToArray();
            var sum = default(Crc32C);
            for (int pass = 0; pass < passes; pass++)
            {
                for (int i = 0; i < payloads.Count; i++)
                {
                    int from = (i + 1) % states.Length, to = i % states.Length;
                    long start = Stopwatch.GetTimestamp();
                    states[to].Clear();
                    Memo memo = decoder.Decode(i < lag ? Slice.Empty : states[from].Written, i < lag ? null : memos[from], payloads[i], states[to]);
                    memos[to] = memo?.CopyInto(memos[to]);
                    best[i] = Math.Min(best[i], Stopwatch.GetTimestamp() - start);
                    if (pass == 0) sum = sum.Add(states[to].Written);
                }
            }
            Console.WriteLine($"{(long)(best.Average() * 1e9 / Stopwatch.Frequency)} {sum.Value}");
        }

        static int ReadAll(Tracker tracker, Message message)
        {
            int nonZero = 0;
            foreach (Change change in tracker.Update(message.Bytes))
            {
                IReadOnlyList<Field> fields = change.Entity.Type.Fields;
                for (int i = 0; i < fields.Count; i++)
                {
                    FieldKind kind = fields[i].Kind;
                    foreach (Value value in change.Entity[fields[i].Name])
                    {
                        if (kind == FieldKind.Bool ? value.AsBool() : kind <= FieldKind.UInt ? value.AsInt64() != 0 : value.AsSingle() != 0) nonZero++;
                    }
                }
            }
            return nonZero;
        }
    }
}
