using System;
using System.Collections.Generic;
using System.Linq;
using System.Security.Cryptography;

namespace Tickdelta.Tests
{
    /// <summary>The client of a vector. It carries out steps, and spells out what follows from them.</summary>
    sealed class Player
    {
        static readonly SHA256 sha = SHA256.Create();

        readonly Dictionary<ushort, Schema> schemas;
        readonly Dictionary<ushort, Tracker> trackers;
        readonly int version;

        public Player(Vector vector, Config config)
        {
            End = new Endpoint(config);
            version = vector.Version;
            schemas = vector.Schemas();
            trackers = schemas.ToDictionary(pair => pair.Key, pair => new Tracker(pair.Value));
        }

        public Endpoint End { get; }

        public List<string> Play(Step step)
        {
            var results = new List<string>();
            TickdeltaException error = step.Apply(End);
            if (error != null) results.Add("error " + Lower(error.Cause));
            foreach (Message message in End.Incoming())
            {
                string sum = Check.Hex(new ArraySegment<byte>(sha.ComputeHash(message.Bytes.ToArray()), 0, 4));
                results.Add($"message {message.Stream} {(message.Late ? "late" : Lower(message.Delivery))} {message.Tick} {message.Bytes.Count} {sum}");
                if (!trackers.ContainsKey(message.Stream)) continue;
                foreach (Change change in trackers[message.Stream].Update(message.Bytes)) results.Add(Describe(change, schemas[message.Stream]));
            }
            var replies = new SortedSet<string>(StringComparer.Ordinal);
            foreach (Packet packet in End.Outgoing(step.Time))
            {
                if (version > 1) results.Add($"out {Lower(packet.Lane)} {Check.Hex(packet.Bytes)}");
                if (version > 1) continue;
                foreach (Slice message in Split(packet.Bytes, 1))
                {
                    if ((Kind)message[0] != Kind.Hello && (Kind)message[0] != Kind.Ping && (Kind)message[0] != Kind.Close) replies.Add("reply " + Check.Hex(message.Segment));
                }
            }
            results.AddRange(replies);
            return results;
        }

        public static List<Slice> Split(ArraySegment<byte> packet, int version)
        {
            var messages = new List<Slice>();
            for (var reader = new Reader(Slice.Of(packet)); reader.Left > 0;)
            {
                int start = reader.Position;
                Frame.Read(Slice.Of(packet), ref reader, version);
                messages.Add(new Slice(packet.Array, start, reader.Position - start));
            }
            return messages;
        }

        static string Lower(object value) => value.ToString().ToLowerInvariant();

        static string Describe(Change change, Schema schema)
        {
            Entity entity = change.Entity;
            string line = $"{Lower(change.Kind)} {schema.Types.ToList().IndexOf(entity.Type)} {entity.Id} {entity.Generation}";
            for (int i = 0; i < entity.Type.Fields.Count && change.Kind != ChangeKind.Removed; i++)
            {
                Value value = entity[i];
                if (change.Kind == ChangeKind.Changed && value.SameAs(change.Old[i])) continue;
                var texts = new List<string>();
                foreach (Value item in value)
                {
                    Check.That(item.SameAs(value[texts.Count]), "foreach and the indexer to agree");
                    texts.Add(Spell(item, entity.Type.Fields[i].Kind));
                }
                Check.Equal(value.Count, texts.Count, "the count");
                line += $" {i}=" + (value.IsHidden ? "hidden" : value.IsNull ? "null" : string.Join(",", texts));
            }
            return line;
        }

        static string Spell(Value value, FieldKind kind)
        {
            switch (kind)
            {
                case FieldKind.Bool:
                    return Lower(value.AsBool());
                case FieldKind.Int:
                    return FormattableString.Invariant($"{value.AsInt64()}");
                case FieldKind.UInt:
                    return value.AsUInt64().ToString();
                case FieldKind.String:
                case FieldKind.Bytes:
                    return "x" + Check.Hex(value.AsBytes());
                case FieldKind.Quaternion:
                    value.AsQuaternion(out float x, out float y, out float z, out float w);
                    return string.Join("/", new double[] { x, y, z, w }.Select(part => FormattableString.Invariant($"{(int)(part * 10000)}")));
                default:
                    return double.IsNaN(value.AsDouble()) ? "nan" : BitConverter.DoubleToInt64Bits(value.AsDouble()).ToString("x");
            }
        }
    }
}
