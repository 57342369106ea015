using System;
using System.Collections.Generic;
using System.Linq;
using static Tickdelta.Tests.Features;

namespace Tickdelta.Tests
{
    /// <summary>Tests of Playout and Entities.</summary>
    static class DrawingTests
    {
        public static void ASteadyMoverIsDrawnSmoothlyThroughLossAndJitter()
        {
            const uint firstTick = uint.MaxValue - 500;
            for (int seed = 1; seed <= 6; seed++)
            {
                var random = new Random(seed);
                var arrivals = new Queue<Tuple<int, double>>(Enumerable.Range(0, 1800).Where(_ => random.NextDouble() >= 0.05)
                    .Select(tick => Tuple.Create(tick, tick / 30.0 + 0.030 + 0.040 * random.NextDouble())).OrderBy(arrival => arrival.Item2));
                var roundTrip = new RoundTrip();
                roundTrip.Add(Seconds(0.1), TimeSpan.Zero);
                var playout = new Playout(seed % 2 * 30, roundTrip, 1 << 20);
                double drawn = 0, delays = 0;
                int newest = -1, frames = 0, starved = 0;
                for (double now = 0; now < 60; now += 1 / 60.0)
                {
                    while (arrivals.Count > 0 && arrivals.Peek().Item2 <= now)
                    {
                        int tick = arrivals.Dequeue().Item1;
                        if (tick > newest) playout.Add(firstTick + (uint)tick, Slice.Of(Number(tick)), Seconds(now));
                        newest = Math.Max(newest, tick);
                    }
                    if (!playout.TrySample(Seconds(now), out PlayoutFrame frame)) continue;
                    int earlier = BitConverter.ToInt32(frame.Earlier.ToArray(), 0), later = BitConverter.ToInt32(frame.Later.ToArray(), 0);
                    double position = earlier + frame.T * (later - earlier);
                    Check.That(position >= drawn && (now < 2 || position - drawn < 0.6), $"a step near half a tick, not from {drawn} to {position}");
                    drawn = position;
                    frames++;
                    if (frame.Starved) starved++;
                    delays += frame.Delay.TotalMilliseconds;
                    Check.That(now < 2 || playout.TryGetServerTick(Seconds(now), out double estimate)
                        && Math.Abs(Math.IEEERemainder(estimate - firstTick - 30 * now, 1L << 32)) < 0.75, "the server's tick");
                }
                Console.WriteLine($"{100.0 * starved / frames:F2}% of frames starved, at a delay of {delays / frames:F0} ms");
                Check.That(starved <= frames / 100 && delays / frames < 150, "at most 1% of frames to starve, at a fair delay");
            }
        }

        public static void ALoneStateAfterAPauseIsDrawn()
        {
            var playout = new Playout(0, new RoundTrip(), 1 << 20);
            for (uint tick = 0; tick < 60; tick++)
            {
                playout.Add(tick, Slice.Empty, Seconds(tick / 30.0));
                playout.TrySample(Seconds(tick / 30.0), out PlayoutFrame _);
            }
            playout.TrySample(Seconds(7), out PlayoutFrame frame);
            playout.Add(60, Slice.Empty, Seconds(7));
            playout.TrySample(Seconds(8), out frame);
            Check.Equal(frame.EarlierTick, 60u, "the tick that is drawn");
        }

        public static void APlayoutKeepsToEachOfItsBounds()
        {
            Check.Equal(StatesKept(1000, 1 << 20, playout => { }), 128, "the states of a fast game");
            Check.Equal(StatesKept(16, 1 << 20, playout => { }), 18, "the states of about a second");
            Check.Equal(StatesKept(1000, 10 * Pool.Overhead, playout => { }), 10, "the states that fit the bytes");
            Check.Equal(StatesKept(1000, 2000, playout => playout.Add(299, new Slice(new byte[2000]), Seconds(0.3))), 2, "the states after one has grown");
        }

        /// <summary>Adds 300 empty states that nobody draws.</summary>
        static long StatesKept(double tickRate, int mostBytes, Action<Playout> then)
        {
            var playout = new Playout(tickRate, new RoundTrip(), mostBytes);
            for (uint tick = 0; tick < 300; tick++) playout.Add(tick, Slice.Empty, Seconds(tick / tickRate));
            then(playout);
            return 300 - playout.DroppedStates;
        }

        public static void EntitiesKeepTimeWithWhatIsDrawn()
        {
            var schema = new Schema(new EntityType("dot", Field.UInt("x", bits: 8)));
            var dots = new Entities<double[]>(schema, 0, ReadDot, (a, b, t, into) => new[] { a[0], a[1] + t * (b[1] - a[1]) });
            var log = new List<string>();
            dots.Created += dot => log.Add($"+{dot[0]}");
            dots.Changed += (old, dot) => log.Add($"{dot[0]}:{old[1]}>{dot[1]}");
            dots.Removed += dot => log.Add($"-{dot[0]}");
            dots.Drawn += dot => log.Add($"{dot[0]}@{dot[1]}");
            ArraySegment<byte> first = Check.Unhex("00010010 00020000"), second = Check.Unhex("00010020 00020140");
            dots.Draw(new PlayoutFrame { Earlier = first, Later = second, T = 0.5 });
            dots.Draw(new PlayoutFrame { Earlier = second, Later = second });
            dots.Update(Check.Unhex(""));
            Check.Equal(string.Join(" ", log), "+1 +2 1@24 2@0 1:16>32 -2 +2 1@32 2@64 -1 -2", "the events");
        }

        public static void AHandlerThatThrowsLosesNoEvent()
        {
            var dots = new Entities<double[]>(new Schema(new EntityType("dot", Field.UInt("x", bits: 8))), 0, ReadDot, (a, b, t, into) => b);
            var log = new List<string>();
            dots.Created += dot => log.Add($"+{dot[0]}");
            dots.Removed += dot => log.Add($"-{dot[0]}");
            dots.Created += dot => Check.That(dot[0] != 1, "a game's own fault");
            dots.Update(Check.Unhex("00030000"));
            var frame = new PlayoutFrame { Earlier = Check.Unhex("00010010 00020000"), Later = Check.Unhex("00010010 00020001") };
            Check.Throws<Exception>(() => dots.Draw(frame));
            dots.Draw(frame);
            Check.Equal(string.Join(" ", log), "+3 +1 +2 -3", "the events");
            Check.That(dots.TryGet(2, out double[] before) && !dots.TryGet(3, out double[] _), "the entities of the earlier state");
            dots.Update(frame.Later);
            Check.That(dots.TryGet(2, out double[] after) && after == before && after[1] == 1, "one object for an entity's life");
        }

        static double[] ReadDot(ArraySegment<byte> bytes, double[] into)
        {
            into = into ?? new double[2];
            into[0] = bytes.ElementAt(1);
            into[1] = bytes.Last();
            return into;
        }
    }
}
