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
                if (line == "" || line[0] == '#') continue;
                if (line[0] == '\t') Steps.Last().Results.Add(line.Substring(1));
                else if (Steps.Count == 0 && words[0] != "connect") setUp.Add(words);
                else Steps.Add(new Step(words, $"{path}:{number}"));
            }
        }

        public List<Step> Steps { get; } = new List<Step>();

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
                    Check.Equal(words[0], "entities", "the command");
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

        public Step(string[] words, string place)
        {
            command = words[0];
            Place = place;
            Time = TimeSpan.FromTicks(long.Parse(words[1]) * TimeSpan.TicksPerMillisecond);
            if (command == "packet") Packet = Check.Unhex(words[2]);
        }

        public string Place { get; }

        public TimeSpan Time { get; }

        public ArraySegment<byte>? Packet { get; }

        public List<string> Results { get; } = new List<string>();

        public TickdeltaException Apply(Endpoint end)
        {
            if (Packet != null) return end.Handle(Packet.Value, Time);
            if (command == "connect") end.Connect();
            else if (command == "reattach") end.Reattach(new Lanes(1200, 1200), Time);
            else if (command != "wait") throw new FormatException($"{Place}: unknown command");
            return null;
        }
    }
}
