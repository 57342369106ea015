using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Tickdelta.Tests
{
    /// <summary>A golden vector, as conformance/README.md describes it.</summary>
    sealed class Vector
    {
        readonly string folder;
        readonly List<string[]> setUp = new List<string[]>();

        public Vector(string path)
        {
            folder = Path.GetDirectoryName(path);
            int number = 0;
            foreach (string line in File.ReadLines(path))
            {
                number++;
                string[] words = line.Split(' ');
                if (line == "" || line[0] == '#' || line[0] == '?') continue;
                if (line[0] == '\t') Steps.Last().Results.Add(line.Substring(1));
                else if (Steps.Count == 0 && words[0] != "connect") setUp.Add(words);
                else Steps.Add(new Step(words, $"{path}:{number}", IsRedundant(words)));
            }
        }

        public List<Step> Steps { get; } = new List<Step>();

        public int Version => setUp.Any(words => words[0] == "version") ? 2 : 1;

        bool IsRedundant(string[] step) => step[0] == "post" && setUp.Any(words => words[0] == "redundant" && words[1] == step[2]);

        public static IEnumerable<Vector> AllIn(string folder)
        {
            string[] paths = Directory.GetFiles(folder, "*.txt");
            Check.That(paths.Length > 0, "vectors in " + folder);
            return paths.OrderBy(path => path, StringComparer.Ordinal).Select(path => new Vector(path));
        }

        public Config NewConfig()
        {
            var config = new Config();
            foreach (string[] words in setUp)
            {
                if (words[0] == "ids")
                {
                    config.InstanceIds = new Queue<ulong>(words.Skip(1).Select(word => Convert.ToUInt64(word, 16))).Dequeue;
                }
                else if (words[0] == "limits")
                {
                    config.Limits = new Limits { Snapshot = int.Parse(words[1]), Streams = int.Parse(words[2]), Errors = int.Parse(words[3]) };
                }
                else if (words[0] == "codec")
                {
                    // A vector names exactly what is offered.
                    Codec[] list = { Files.Codec(words[2], Path.Combine(folder, words.Last())).WithoutSuccessor() };
                    if (words[1] == "*") config.Codecs = list;
                    else config.StreamCodecs[ushort.Parse(words[1])] = list;
                }
                else
                {
                    Check.That(new[] { "entities", "version", "needs", "redundant" }.Contains(words[0]), "a known setting, not " + words[0]);
                }
            }
            return config;
        }

        /// <summary>The streams whose entities are spelled out.</summary>
        public Dictionary<ushort, Schema> Schemas() =>
            setUp.Where(words => words[0] == "entities").ToDictionary(words => ushort.Parse(words[1]), words => Files.Schema(Path.Combine(folder, words[2])));
    }

    sealed class Step
    {
        readonly string command;
        readonly ushort stream;
        readonly uint tick;
        readonly ArraySegment<byte> message;

        public Step(string[] words, string place, bool isRedundant)
        {
            command = isRedundant ? "input" : words[0];
            Line = string.Join(" ", words);
            Place = place;
            Time = TimeSpan.FromTicks(long.Parse(words[1]) * TimeSpan.TicksPerMillisecond);
            if (command == "packet") Packet = Check.Unhex(words[2]);
            if (words.Length < 4) return;
            stream = ushort.Parse(words[2]);
            tick = uint.Parse(words[3]);
            message = Check.Unhex(words.ElementAtOrDefault(4) ?? "");
        }

        public string Line { get; }

        public string Place { get; }

        public TimeSpan Time { get; }

        public ArraySegment<byte>? Packet { get; }

        public List<string> Results { get; } = new List<string>();

        public TickdeltaException Apply(Endpoint end)
        {
            if (Packet != null) return end.Handle(Packet.Value, Time);
            if (command == "connect") end.Connect();
            else if (command == "reattach") end.Reattach(new Lanes(1200, 1200), Time);
            else if (command == "send") end.SendAt(stream, tick, message);
            else if (command == "input") end.SendInput(stream, tick, message);
            else if (command == "post") end.Post(stream, tick, message);
            else if (command == "publish") end.Publish(stream, tick, message);
            else if (command != "wait") throw new FormatException($"{Place}: unknown command");
            return null;
        }
    }
}
