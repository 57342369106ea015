using System;
using System.Linq;
using Tickdelta;

/// <summary>
/// A client on virtual time. For each line of packets in hex, it prints a line of its own packets and a line of the values that it holds.
/// </summary>
static class Client
{
    static void Main()
    {
        Schema schema = Schema.FromCanonicalBytes(Game.GameSchema.CanonicalBytes());
        var end = new Endpoint(new Config { Codecs = new[] { Codec.Fields(schema), Codec.Mask(schema) } });
        var entities = new Entities<Game.T0>(schema, Game.T0.TypeIndex, Game.T0.Read);
        var snapshot = new Game.GameSnapshot();
        var mirror = new Game.GameSnapshot();

        // The mirror follows the first type through its events alone, in objects that are read into and reused.
        entities.WarmUp(1024, 2);
        entities.Created += entity => mirror.T0.Add(entity.EntityId, entity);
        entities.Removed += entity => mirror.T0.Remove(entity.EntityId);
        TimeSpan now = TimeSpan.Zero;
        end.Connect();
        for (string line = Console.ReadLine(); line != null; line = Console.ReadLine())
        {
            now += TimeSpan.FromMilliseconds(50);
            foreach (string packet in line.Split(new[] { ' ' }, StringSplitOptions.RemoveEmptyEntries))
            {
                TickdeltaException error = end.Handle(Text.Unhex(packet), now);
                if (error != null) throw error;
            }
            foreach (Message message in end.Incoming())
            {
                snapshot = Game.GameSnapshot.Read(message.Bytes);
                entities.Update(message.Bytes);
                if (snapshot.T0.Count != mirror.T0.Count) throw new Exception("the changes make other entities than the snapshot has");
                foreach (ulong id in snapshot.T0.Keys.ToArray()) snapshot.T0[id] = mirror.T0[id];
            }
            foreach (Packet packet in end.Outgoing(now)) Console.Write(Text.Hex(packet.Bytes.ToArray()) + " ");
            Console.WriteLine();
            Console.WriteLine(Text.Dump(snapshot));
        }
    }
}
