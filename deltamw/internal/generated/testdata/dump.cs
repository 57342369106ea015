using System;
using System.IO;

/// <summary>Prints the values of each snapshot, which it reads as a line of hex.</summary>
static class Dump
{
    static void Main()
    {
        using (var output = new StreamWriter(Console.OpenStandardOutput()))
        {
            for (string line = Console.ReadLine(); line != null; line = Console.ReadLine()) output.WriteLine(Answer(Text.Unhex(line)));
        }
    }

    static string Answer(ArraySegment<byte> state)
    {
        try
        {
            return Text.Dump(Game.GameSnapshot.Read(state));
        }
        catch (FormatException)
        {
            return "malformed";
        }
    }
}
