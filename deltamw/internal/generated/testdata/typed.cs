using System;
using Game;

static class Typed
{
    const ulong Id = ulong.MaxValue - 1;

    static void Main()
    {
        ArraySegment<byte> state = Text.Unhex(Console.ReadLine());
        Player first = GameSnapshot.Read(state).Player[Id];
        ArraySegment<byte> later = Text.Unhex(Console.ReadLine());
        Player second = GameSnapshot.Read(later).Player[Id];
        Check(first.EntityId == Id && first.EntityGeneration == 7 && Player.Read(state).Gold == ulong.MaxValue, "the key");
        Check(first.Name == "\ufeffZoë 🎲" && first.Position[0] == -10 && first.Yaw == 337.5f && first.HitPoints == -10, "plain values");
        Check(first.Aim == 3 && second.Aim == null && first.Held.Item == "axe" && first.Bag[1].Weight == 4, "nested values");
        Check(first.Scores["🎲"] == 6 && first.Scores["\uff21"] == -1 && first.Visited.ContainsKey(200), "maps");
        Check(first.Joined == new DateTime(2001, 2, 3, 4, 5, 6, 7) && first.Joined.Kind == DateTimeKind.Utc, "the time");
        Check(second.Joined == default(DateTime) && first.Reload == TimeSpan.FromSeconds(1.5), "the zero time and the duration");

        Player half = first.Interpolate(second, 0.5);
        Check(half.Position[0] == 0 && half.Position[1] == 0.75f && half.Held.Weight == 3, "linear blends");
        Check(half.Yaw == 360 && half.Heading == -10, "angles");
        Check(Near(half.Rotation[2], 0.7071) && Near(half.Rotation[3], 0.7071) && Near(half.Exact[2], 0.3162), "rotations");
        Check(half.HitPoints == 1 && half.Gold == ulong.MaxValue - 5, "integers");
        Check(half.Frame == 1 && half.Aim == 3 && half.Held.Item == "axe" && half.Bag[0].Weight == 1 && half.EntityId == Id, "what is kept");
        Check(second.Interpolate(first, 0.5).Aim == null && first.Interpolate(second, 2).HitPoints == 11, "the edges");

        long allocated = GC.GetAllocatedBytesForCurrentThread();
        for (int i = 0; i < 1000; i++) first.Interpolate(second, 1, half);
        Check(GC.GetAllocatedBytesForCurrentThread() == allocated, "memory");
        Check(half.Position[0] == 10 && first.Position[0] == -10 && first.Held.Weight == 2, "a reused result");

        Player reused = Player.Read(state, Player.Read(later));
        Player.Read(state, reused);
        allocated = GC.GetAllocatedBytesForCurrentThread();
        for (int i = 0; i < 1000; i++) Player.Read(state, reused);
        Check(GC.GetAllocatedBytesForCurrentThread() == allocated, "memory for reading in place");
        Console.WriteLine($"{GameSchema.Hash:x} {Text.Hex(GameSchema.CanonicalBytes())}");
    }

    static bool Near(double got, double want) => Math.Abs(got - want) < 1e-3;

    static void Check(bool holds, string what)
    {
        if (!holds) throw new Exception("wrong: " + what);
    }
}
