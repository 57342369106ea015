/// <summary>The ways to blend two values, from the first at t = 0 to the second at 1.</summary>
public static class Blend
{
    public static double Linear(double from, double to, double t) => from == to ? from : from + (to - from) * t;

    /// <summary>Takes the shorter way round, so the result may lie outside the first turn.</summary>
    public static double Angle(double from, double to, double t, double turn) =>
        from + (to - from - turn * global::System.Math.Floor((to - from) / turn + 0.5)) * t;

    /// <summary>Rounds, and never goes past either end.</summary>
    public static ulong Unsigned(ulong from, ulong to, double t)
    {
        if (t >= 1) return to;
        if (!(t > 0)) return from;
        ulong distance = from < to ? to - from : from - to;
        ulong part = global::System.Math.Min((ulong)(distance * t + 0.5), distance);
        return from < to ? from + part : from - part;
    }

    public static long Signed(long from, long to, double t) =>
        unchecked((long)Unsigned((ulong)(from ^ long.MinValue), (ulong)(to ^ long.MinValue), t) ^ long.MinValue);

    /// <summary>Takes the shorter way, and normalizes the result.</summary>
    public static float[] Quaternion(float[] from, float[] to, double t, float[] into = null) =>
        Rotation(from, to, t, into, part => part, part => (float)part);

    public static double[] Quaternion(double[] from, double[] to, double t, double[] into = null) =>
        Rotation(from, to, t, into, part => part, part => part);

    static T[] Rotation<T>(T[] from, T[] to, double t, T[] into, Func<T, double> widen, Func<double, T> narrow)
    {
        into = into ?? new T[4];
        double dot = 0;
        for (int i = 0; i < 4; i++) dot += widen(from[i]) * widen(to[i]);
        double sign = dot < 0 ? -1 : 1;
        double squares = 0;
        for (int i = 0; i < 4; i++)
        {
            double part = Linear(widen(from[i]), sign * widen(to[i]), t);
            squares += part * part;
        }
        double length = squares > 0 ? global::System.Math.Sqrt(squares) : 1;
        for (int i = 0; i < 4; i++) into[i] = narrow(Linear(widen(from[i]), sign * widen(to[i]), t) / length);
        return into;
    }

    internal static T[] Each<T>(T[] from, T[] to, double t, T[] into, Func<T, T, double, T, T> blend)
    {
        into = into ?? new T[from.Length];
        for (int i = 0; i < from.Length; i++) into[i] = blend(from[i], to[i], t, into[i]);
        return into;
    }
}

/// <summary>Reads a canonical snapshot, which may be any bytes. A body's lanes come from one position, and its blobs from another.</summary>
internal sealed class SnapshotReader
{
    const long NanosecondsPerSecond = 1000000000, NanosecondsPerTick = 100;

    // The reader that Only uses, unless a call of it is under way.
    [global::System.ThreadStatic] static SnapshotReader idle;

    byte[] data;
    char[] letters = new char[256];
    int lane, at, end;

    public SnapshotReader(ArraySegment<byte> bytes)
    {
        Open(bytes);
    }

    public int Type { get; private set; }

    public ulong Id { get; private set; }

    public uint Generation { get; private set; }

    public bool NextEntity(int types)
    {
        if (at == end) return false;
        ulong type = Varint();
        ulong id = Varint();
        ulong generation = Varint();
        Require(type < (ulong)types && generation <= uint.MaxValue, "an entity's type or generation is out of range");
        Require((int)type > Type || (int)type == Type && id > Id, "an entity is out of order or given twice");
        Type = (int)type;
        Id = id;
        Generation = (uint)generation;
        return true;
    }

    /// <summary>Reads bytes that hold exactly one entity.</summary>
    public static T Only<T>(ArraySegment<byte> bytes, int type, int types, T into, Func<SnapshotReader, T, T> read)
    {
        SnapshotReader reader = idle ?? new SnapshotReader(bytes);
        idle = null;
        reader.Open(bytes);
        Require(reader.NextEntity(types) && reader.Type == type, "the entity is of another type");
        into = read(reader, into);
        Require(reader.at == reader.end, "bytes follow the entity");
        reader.data = null;
        idle = reader;
        return into;
    }

    /// <summary>Starts a body with that many bytes of lanes.</summary>
    public void Begin(int laneBytes) => lane = Take((ulong)laneBytes);

    /// <summary>Reads a status, and passes over the field if it is null or hidden.</summary>
    public bool Has(bool optional, bool restricted, int laneBytes, int blobs)
    {
        ulong status = Unsigned(2);
        if (status == (optional ? 1UL : 0UL)) return true;
        Require(status == 0 || status == 2 && restricted, "a status is not valid");
        for (int i = 0; i < laneBytes; i++) Require(Unsigned(8) == 0, "a null or hidden field holds a value");
        for (int i = 0; i < blobs; i++) Require(Varint() == 0, "a null or hidden field holds a value");
        return false;
    }

    public ulong Unsigned(int bits) => Lane(Width(bits), bits);

    public long Signed(int bits) => unchecked((long)(Unsigned(bits) << 64 - bits)) >> 64 - bits;

    public float Float32()
    {
        lane += 4;
        return global::System.BitConverter.ToSingle(data, lane - 4);
    }

    public double Float64() => global::System.BitConverter.Int64BitsToDouble(Signed(64));

    public double Quantized(int bits, long low, long high, double step, double min, double max)
    {
        long steps = Signed(bits) + (low > 0 ? low : high < 0 ? high : 0);
        Require(steps >= low && steps <= high, "a value is out of range");
        return global::System.Math.Min(global::System.Math.Max(steps * step, min), max);
    }

    public double Angle(int bits, double turn) => (double)Unsigned(bits) / (1L << bits) * turn;

    public T[] Quaternion<T>(int bits, T[] old, Func<double, T> narrow)
    {
        T[] parts = Sized(old, 4);
        int largest = ((int)Lane(Width(bits), 2) + 3) % 4;
        double scale = ((1L << bits - 1) - 1) * global::System.Math.Sqrt(2);
        double rest = 1;
        for (int i = 1; i < 4; i++)
        {
            double part = Signed(bits) / scale;
            parts[(largest + i) % 4] = narrow(part);
            rest -= part * part;
        }
        parts[largest] = narrow(rest > 0 ? global::System.Math.Sqrt(rest) : 0);
        return parts;
    }

    /// <summary>Gives the nearest DateTime for a time before the year 1 or after 9999.</summary>
    public global::System.DateTime Time(long unit)
    {
        long fraction = Signed(64);
        long seconds = Signed(64);
        Require(fraction >= 0 && fraction < NanosecondsPerSecond / unit, "a value is out of range");
        const long ticksPerSecond = NanosecondsPerSecond / NanosecondsPerTick;
        long most = global::System.DateTime.MaxValue.Ticks;
        long ticks = seconds < 0 ? 0 : seconds > most / ticksPerSecond ? most : seconds * ticksPerSecond + fraction * unit / NanosecondsPerTick;
        return new global::System.DateTime(ticks, global::System.DateTimeKind.Utc);
    }

    public global::System.TimeSpan Duration(int bits, long unit)
    {
        long count = Signed(bits);
        Require(unit == 1 || count >= -long.MaxValue / unit && count <= long.MaxValue / unit, "a value is out of range");
        return new global::System.TimeSpan(count * unit / NanosecondsPerTick);
    }

    /// <summary>Returns the old string if the text is still the same.</summary>
    public string Text(string old)
    {
        int start = Take(Varint());
        if (letters.Length < at - start) letters = new char[global::System.Math.Max(at - start, 2 * letters.Length)];
        int length = global::System.Text.Encoding.UTF8.GetChars(data, start, at - start, letters, 0);
        bool isSame = old != null && old.Length == length;
        for (int i = 0; isSame && i < length; i++) isSame = old[i] == letters[i];
        return isSame ? old : new string(letters, 0, length);
    }

    public byte[] Bytes(byte[] old)
    {
        int start = Take(Varint());
        byte[] copy = Sized(old, at - start);
        global::System.Buffer.BlockCopy(data, start, copy, 0, copy.Length);
        return copy;
    }

    public T[] Array<T>(int length, T[] old, Func<SnapshotReader, T, T> read)
    {
        T[] values = Sized(old, length);
        for (int i = 0; i < length; i++) values[i] = read(this, values[i]);
        return values;
    }

    public List<T> List<T>(int laneBytes, List<T> old, Func<SnapshotReader, T, T> read)
    {
        List<T> items = old ?? new List<T>();
        int outerLane = lane;
        int outerEnd = EnterBlob();
        int count = 0;
        for (; at < end; count++)
        {
            Begin(laneBytes);
            if (count == items.Count) items.Add(default(T));
            items[count] = read(this, items[count]);
        }
        items.RemoveRange(count, items.Count - count);
        lane = outerLane;
        end = outerEnd;
        return items;
    }

    /// <summary>Reads a map. Its key is a string if it has no bits. Each entry reuses the old one in its position.</summary>
    public Dictionary<TKey, T> Map<TKey, T>(
        int laneBytes, int keyBits, bool signed, Dictionary<TKey, T> old, Func<SnapshotReader, TKey, TKey> readKey, Func<SnapshotReader, T, T> read)
    {
        Dictionary<TKey, T> entries = old ?? new Dictionary<TKey, T>();
        List<KeyValuePair<TKey, T>> former = Former<TKey, T>.TakeFrom(entries);
        int outerLane = lane;
        int outerEnd = EnterBlob();
        for (int previous = -1, i = 0; at < end; i++)
        {
            KeyValuePair<TKey, T> oldEntry = i < former.Count ? former[i] : default(KeyValuePair<TKey, T>);
            Begin(laneBytes);
            int keyStart = keyBits > 0 ? lane : at;
            TKey key = readKey(this, oldEntry.Key);
            bool ascends = previous < 0 || (keyBits > 0 ? Rank(previous, keyBits, signed) < Rank(keyStart, keyBits, signed) : Precedes(previous, keyStart));
            Require(ascends, "a key is out of order or given twice");
            previous = keyStart;
            entries[key] = read(this, oldEntry.Value);
        }
        former.Clear();
        lane = outerLane;
        end = outerEnd;
        return entries;
    }

    void Open(ArraySegment<byte> bytes)
    {
        data = bytes.Array;
        at = bytes.Offset;
        end = bytes.Offset + bytes.Count;
        Type = -1;
    }

    static T[] Sized<T>(T[] old, int length) => old != null && old.Length == length ? old : new T[length];

    ulong Rank(int start, int bits, bool signed) => Load(start, Width(bits)) ^ (signed ? 1UL << bits - 1 : 0);

    /// <summary>Compares two blobs that have been read, the second of them just now.</summary>
    bool Precedes(int first, int second)
    {
        at = first;
        int a = Take(Varint());
        int firstEnd = at;
        at = second;
        int b = Take(Varint());
        for (; a < firstEnd && b < at; a++, b++)
        {
            if (data[a] != data[b]) return data[a] < data[b];
        }
        return b < at;
    }

    /// <summary>Reads no further than the next blob, and returns the end that held before.</summary>
    int EnterBlob()
    {
        int outerEnd = end;
        int start = Take(Varint());
        end = at;
        at = start;
        return outerEnd;
    }

    static int Width(int bits) => bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;

    ulong Lane(int width, int bits)
    {
        ulong value = Load(lane, width);
        lane += width;
        Require(value <= ulong.MaxValue >> 64 - bits, "a value is out of range");
        return value;
    }

    ulong Load(int start, int width)
    {
        ulong value = 0;
        for (int i = 0; i < width; i++) value |= (ulong)data[start + i] << 8 * i;
        return value;
    }

    ulong Varint()
    {
        ulong value = 0;
        for (int shift = 0; ; shift += 7)
        {
            int index = Take(1);
            ulong next = data[index];
            Require((shift == 0 || next != 0) && (shift < 63 || next == 1), "a number is badly written");
            value |= (next & 0x7f) << shift;
            if (next < 0x80) return value;
        }
    }

    /// <summary>Passes over bytes, and returns the index of the first.</summary>
    int Take(ulong count)
    {
        Require(count <= (ulong)(end - at), "it is cut short");
        at += (int)count;
        return at - (int)count;
    }

    static void Require(bool holds, string fault)
    {
        if (!holds) throw new global::System.FormatException("malformed snapshot: " + fault);
    }

    /// <summary>Holds a map's entries while it is read anew. No map contains one of its own type, so one list for each type is enough.</summary>
    static class Former<TKey, T>
    {
        [global::System.ThreadStatic] static List<KeyValuePair<TKey, T>> entries;

        public static List<KeyValuePair<TKey, T>> TakeFrom(Dictionary<TKey, T> map)
        {
            entries = entries ?? new List<KeyValuePair<TKey, T>>();
            entries.Clear();
            foreach (KeyValuePair<TKey, T> entry in map) entries.Add(entry);
            map.Clear();
            return entries;
        }
    }
}
