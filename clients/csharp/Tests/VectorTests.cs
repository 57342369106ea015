using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickdelta.Tests
{
    static class VectorTests
    {
        /// <summary>Is the player of conformance/README.md.</summary>
        public static void Play(string path)
        {
            var vector = new Vector(path);
            var player = new Player(vector, vector.NewConfig());
            foreach (Step step in vector.Steps) Console.WriteLine(string.Join("\n\t", new[] { step.Line }.Concat(player.Play(step))));
        }

        public static void RunAll(string folder)
        {
            int vectors = 0, steps = 0;
            foreach (Vector vector in Vector.AllIn(folder))
            {
                var player = new Player(vector, vector.NewConfig());
                foreach (Step step in vector.Steps) Compare(player.Play(step), step.Results, step);
                vectors++;
                steps += vector.Steps.Count;
            }
            Console.WriteLine($"{vectors} vectors, {steps} steps");
        }

        /// <summary>
        /// Before each message of a conversation come all its truncations, and copies with a bit flipped in each byte. None may be
        /// installed, and the conversation must then deliver what it always does. A damaged block asks the sender to go back, which a
        /// recording does not. So those come in a pass of their own, in which the Every messages may stop early.
        /// </summary>
        public static void DamageAll(string folder)
        {
            DamageAll(folder, false);
            if (Vector.AllIn(folder).First().Version > 1) DamageAll(folder, true);
        }

        static void DamageAll(string folder, bool ofBlocks)
        {
            var causes = new SortedDictionary<string, int>();
            var random = new Random(1);
            foreach (Vector vector in Vector.AllIn(folder))
            {
                // A damaged base makes a delta wait, and those must neither crowd out real ones nor end the connection.
                Config config = vector.NewConfig();
                config.Limits.Errors = int.MaxValue;
                config.Limits.WaitingDeltas = 256;
                config.Limits.Snapshot = Math.Min(config.Limits.Snapshot, 1 << 14);
                var player = new Player(vector, config);
                var every = new List<string>();
                int firstDamaged = ofBlocks ? random.Next(vector.Steps.Count / 2) : 0;
                foreach (Step step in vector.Steps)
                {
                    bool isGenuine = step.Packet != null && vector.Steps.IndexOf(step) >= firstDamaged && !step.Results.Any(result => result.StartsWith("error"));
                    foreach (byte[] damaged in isGenuine ? Player.Split(step.Packet.Value, vector.Version).SelectMany(message => Damage(message, random)) : new byte[0][])
                    {
                        if (IsBlock(damaged, vector.Version) != ofBlocks) continue;
                        string cause = player.End.Handle(new ArraySegment<byte>(damaged), step.Time)?.Cause.ToString() ?? "dropped";
                        causes[cause] = causes.TryGetValue(cause, out int count) ? count + 1 : 1;

                        // A raw block does not use its stream, so a copy with another is as good as the original.
                        Check.That((ofBlocks || !player.End.Incoming().MoveNext()) && player.End.Error == null, $"{step.Place}: no effect of {Check.Hex(new ArraySegment<byte>(damaged))}");
                    }
                    List<string> results = player.Play(step);
                    every.AddRange(results.Where(IsEvery));
                    if (!ofBlocks) Compare(Delivered(results), Delivered(step.Results), step);
                }
                List<string> sent = vector.Steps.SelectMany(step => step.Results).Where(IsEvery).ToList();
                Check.That(every.All(sent.Contains) && every.Count <= sent.Count, $"{vector.Steps[0].Place}: no Every message that was not sent");
            }
            Check.That(causes.ContainsKey("Checksum") && causes.ContainsKey("Malformed"), "damage to be noticed");
            Console.WriteLine(string.Join(", ", causes.Select(pair => $"{pair.Value} {pair.Key}")));
        }

        static bool IsEvery(string result) => result.StartsWith("message") && result.Contains(" every ");

        static bool IsBlock(byte[] packet, int version)
        {
            try
            {
                for (var reader = new Reader(new Slice(packet)); reader.Left > 0;)
                {
                    Frame frame = Frame.Read(new Slice(packet), ref reader, version);
                    if (frame.IsBlock) return true;
                }
                return false;
            }
            catch (TickdeltaException)
            {
                return false;
            }
        }

        static IEnumerable<string> Delivered(IEnumerable<string> results) =>
            results.Where(result => !result.StartsWith("reply") && !result.StartsWith("out ") && !result.StartsWith("error"));

        static IEnumerable<byte[]> Damage(Slice message, Random random)
        {
            // Every byte of a header, and some of the rest.
            for (int i = 0; i < message.Length; i += i < 16 ? 1 : 1 + random.Next(message.Length / 4))
            {
                yield return message.Cut(0, i).ToArray();
                byte[] copy = message.ToArray();
                copy[i] ^= (byte)(1 << random.Next(8));
                yield return copy;
            }
        }

        static void Compare(IEnumerable<string> got, IEnumerable<string> want, Step step) =>
            Check.That(got.SequenceEqual(want), $"at {step.Place}:\n  {string.Join("\n  ", want)}\nbut got\n  {string.Join("\n  ", got)}");
    }
}
