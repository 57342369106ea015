using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Tickdelta.Tests
{
    static class Check
    {
        public static void That(bool holds, string what)
        {
            if (!holds) throw new Exception("expected " + what);
        }

        public static void Equal<T>(T got, T want, string what) => That(Equals(got, want), $"{what} to be {want}, but it is {got}");

        public static T Throws<T>(Action action) where T : Exception
        {
            try
            {
                action();
            }
            catch (T error)
            {
                return error;
            }
            throw new Exception("expected " + typeof(T).Name);
        }

        public static void Fails(ErrorCause cause, Action action) => Equal(Throws<TickdeltaException>(action).Cause, cause, "the error");

        public static string Hex(ArraySegment<byte> bytes) => BitConverter.ToString(bytes.ToArray()).Replace("-", "").ToLowerInvariant();

        public static ArraySegment<byte> Unhex(string hex)
        {
            hex = hex.Replace(" ", "");
            var bytes = new byte[hex.Length / 2];
            for (int i = 0; i < bytes.Length; i++) bytes[i] = (byte)(Uri.FromHex(hex[2 * i]) << 4 | Uri.FromHex(hex[2 * i + 1]));
            return new ArraySegment<byte>(bytes);
        }
    }

    static class Files
    {
        public static Schema Schema(string path) =>
            path.EndsWith(".bin") ? Tickdelta.Schema.FromCanonicalBytes(File.ReadAllBytes(path)) : Tickdelta.Schema.Parse(File.ReadAllText(path));

        public static Codec Codec(string name, string schemaPath)
        {
            if (name == "fields") return Tickdelta.Codec.Fields(Schema(schemaPath));
            if (name == "fields2") return Tickdelta.Codec.Fields(Schema(schemaPath)).Successor;
            if (name == "mask") return Tickdelta.Codec.Mask(Schema(schemaPath));
            return new[] { Tickdelta.Codec.Learned, Tickdelta.Codec.Protobuf, Tickdelta.Codec.Vcdiff, Tickdelta.Codec.Raw }.Single(codec => codec.Name == name);
        }

        /// <summary>Reads byte strings that each follow their length as a varint.</summary>
        public static List<Slice> Frames(string path)
        {
            var frames = new List<Slice>();
            for (var reader = new Reader(new Slice(File.ReadAllBytes(path))); reader.Left > 0;) frames.Add(reader.Sized());
            return frames;
        }
    }
}
