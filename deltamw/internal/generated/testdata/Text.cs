using System;
using System.Collections;
using System.Linq;
using System.Reflection;
using System.Text;

/// <summary>Turns hex into bytes, and generated objects into words.</summary>
static class Text
{
    static readonly DateTime unixEpoch = new DateTime(1970, 1, 1);

    /// <summary>The bytes lie in the middle of their array, as a message's do.</summary>
    public static ArraySegment<byte> Unhex(string hex)
    {
        var bytes = new byte[hex.Length / 2 + 2];
        for (int i = 0; i < hex.Length / 2; i++) bytes[i + 1] = (byte)(Uri.FromHex(hex[2 * i]) << 4 | Uri.FromHex(hex[2 * i + 1]));
        return new ArraySegment<byte>(bytes, 1, hex.Length / 2);
    }

    public static string Hex(byte[] bytes) => BitConverter.ToString(bytes).Replace("-", "").ToLowerInvariant();

    public static string Dump(Game.GameSnapshot snapshot)
    {
        var words = new StringBuilder();
        object[] types = Members(snapshot);
        for (int type = 0; type < types.Length; type++)
        {
            foreach (object entity in ((IDictionary)types[type]).Values) Dump(words.Append(type).Append(' '), entity);
        }
        return words.ToString();
    }

    static object[] Members(object value) =>
        value.GetType().GetFields(BindingFlags.Public | BindingFlags.Instance).OrderBy(field => field.MetadataToken).Select(field => field.GetValue(value)).ToArray();

    static void Dump(StringBuilder words, object value)
    {
        string word = Word(value);
        if (word != null)
        {
            words.Append(word).Append(' ');
        }
        else if (value is IDictionary map)
        {
            foreach (DictionaryEntry entry in map) Dump(words, new[] { entry.Key, entry.Value });
            words.Append("entries:").Append(map.Count).Append(' ');
        }
        else
        {
            foreach (object each in value as IList ?? Members(value)) Dump(words, each);
        }
    }

    static string Word(object value)
    {
        if (value == null) return "null";
        if (value is string) return "x" + Hex(Encoding.UTF8.GetBytes((string)value));
        if (value is float || value is double) return unchecked((ulong)BitConverter.DoubleToInt64Bits(Convert.ToDouble(value))).ToString();
        if (value is TimeSpan) return ((TimeSpan)value).Ticks.ToString();
        if (value is DateTime)
        {
            long ticks = ((DateTime)value).Ticks;
            return $"{ticks / TimeSpan.TicksPerSecond - unixEpoch.Ticks / TimeSpan.TicksPerSecond}+{ticks % TimeSpan.TicksPerSecond * 100}";
        }
        return value.GetType().IsPrimitive ? value.ToString().ToLowerInvariant() : null;
    }
}
