using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;

namespace Tickdelta.Tests
{
    static class Measure
    {
        /// <summary>
        /// Receives, acks, reads and draws a recorded conversation of three streams. After a warm-up, nothing may be allocated once each
        /// stream has opened.
        /// </summary>
        public static void SteadyState(string path)
        {
            long before = GC.GetAllocatedBytesForCurrentThread();
            var vector = new Vector(path);
            Check.That(GC.GetAllocatedBytesForCurrentThread() > before, "this runtime to count allocations");

            // The runtime allocates a little when it first compiles a method: its literals, static tables and type objects.
            // A second endpoint starts as cold as the first, but finds all that done.
            long ofRuntime = Play(vector).Sum(allocation => allocation.Value);
            Console.WriteLine($"{ofRuntime} bytes allocated in the first match of the process");
            Check.That(ofRuntime < 16 << 10, "that to be little");
            var allocations = Play(vector);
            Check.That(allocations.Count == 0, "no allocation in the second, but these times and sizes: " + string.Join(" ", allocations));
        }

        static List<KeyValuePair<TimeSpan, long>> Play(Vector vector)
        {
            const int largestState = 4096, allStreams = 1 << 1 | 1 << 2 | 1 << 3;
            var end = new Endpoint(vector.NewConfig());
            end.WarmUp(largestState);
            Playout playout = end.PlayoutOf(1);
            Schema schema = vector.Schemas().Values.FirstOrDefault();
            Tracker tracker = schema == null ? null : new Tracker(schema);
            tracker?.WarmUp(largestState);
            long values = 0, events = 0;
            Entities<int[]>[] types = Enumerable.Range(0, schema?.Types.Count ?? 0).Select(type => Sizes(schema, type, () => events++)).ToArray();
            foreach (Entities<int[]> entities in types) entities.WarmUp(largestState, 128);

            var framing = new LengthFraming();
            var allocations = new List<KeyValuePair<TimeSpan, long>>();
            int opened = 0;
            foreach (Step step in vector.Steps)
            {
                bool counts = opened == allStreams;
                long before = GC.GetAllocatedBytesForCurrentThread();
                TickdeltaException error = step.Apply(end);
                if (error != null) throw error;
                foreach (Message message in end.Incoming())
                {
                    opened |= 1 << message.Stream;
                    if (tracker != null && message.Delivery == Delivery.Latest) values += ReadAll(tracker, message);
                }
                bool hasFrame = playout.TrySample(step.Time, out PlayoutFrame frame);
                for (int i = 0; hasFrame && i < types.Length; i++) types[i].Draw(frame);
                foreach (Packet packet in end.Outgoing(step.Time))
                {
                    for (ArraySegment<byte> framed = framing.Frame(packet.Bytes); framed.Count > 0;) framing.TryRead(ref framed, out ArraySegment<byte> _);
                }
                long allocated = GC.GetAllocatedBytesForCurrentThread() - before;
                if (counts && allocated > 0) allocations.Add(new KeyValuePair<TimeSpan, long>(step.Time, allocated));
            }
            Console.WriteLine($"{end.Stats.Installed} snapshots, {values} values read, {events} events, {end.Stats.Memory} bytes held");
            Check.That(opened == allStreams && end.Stats.Installed >= 1000 && (schema == null || events > 1000), "a match worth measuring");
            return allocations;
        }

        /// <summary>Follows a type with objects that hold only an entity's size. The generated classes have tests of their own.</summary>
        static Entities<int[]> Sizes(Schema schema, int type, Action count)
        {
            Func<int, int[], int[]> store = (size, into) =>
            {
                into = into ?? new int[1];
                into[0] = size;
                return into;
            };
            var entities = new Entities<int[]>(schema, type, (bytes, into) => store(bytes.Count, into), (a, b, t, into) => store(a[0], into));
            entities.Created += _ => count();
            entities.Changed += (old, _) => count();
            entities.Removed += _ => count();
            return entities;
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
                        bool isSet = fields[i].IsBlob ? value.AsBytes().Count > 0
                            : kind == FieldKind.Bool ? value.AsBool() : kind <= FieldKind.UInt ? value.AsInt64() != 0 : value.AsSingle() != 0;
                        if (isSet) nonZero++;
                    }
                }
            }
            return nonZero;
        }
    }
}
