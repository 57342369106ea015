using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Reflection;
using System.Text;
using System.Threading;
using Tickdelta;

/// <summary>Runs the package's sample and the manual's FramedClient against the servers of samples_test.go.</summary>
static class Program
{
    static void Main(string[] args)
    {
        if (args[0] == "component") new Game(ushort.Parse(args[1])).Play();
        else PrintStates(int.Parse(args[1]));
    }

    /// <summary>TCP stands in for KCP, with a window that is often full and takes a few bytes otherwise.</summary>
    static void PrintStates(int port)
    {
        using (var socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true })
        {
            socket.Connect(IPAddress.Loopback, port);
            var random = new Random(1);
            var client = new FramedClient((bytes, offset, count) =>
            {
                int taken = Math.Min(count, 4 * random.Next(4));
                // A server that has closed shows when the socket is read.
                return taken == 0 ? 0 : socket.Send(bytes, offset, taken, SocketFlags.None, out SocketError _);
            });
            var buffer = new byte[4096];
            for (Stopwatch clock = Stopwatch.StartNew(); ;)
            {
                client.OnFrame(message => Console.Write(BitConverter.ToString(message.Bytes.ToArray()).Replace("-", "")), clock.Elapsed);
                if (!socket.Poll(1000, SelectMode.SelectRead)) continue;
                int received = socket.Receive(buffer, 0, buffer.Length, SocketFlags.None, out SocketError _);
                if (received == 0) return;
                client.OnBytes(new ArraySegment<byte>(buffer, 0, received), clock.Elapsed);
            }
        }
    }
}

/// <summary>Calls the component's methods as Unity would.</summary>
sealed class Game
{
    readonly TickdeltaClient client;
    readonly List<string> log = new List<string>();

    public Game(ushort port)
    {
        client = new TickdeltaClient { port = port };
        client.Received += message => log.Add(Encoding.UTF8.GetString(message.Bytes.ToArray()));
        client.Ended += error => log.Add($"{error.Cause}:{error.Reason}");
    }

    public void Play()
    {
        client.Connect();
        bool hasResumed = false;
        client.Session.Resumed += () => hasResumed = true;
        Say("hello");
        Await("hello", Frame);

        Say("cut");
        Await("cut", Frame);
        if (!hasResumed) throw new Exception("expected the session to come back");
        // Until the server has said what it holds, a new message would wait.
        client.Session.Endpoint.Flush();
        for (; client.IsLive && client.Session.Endpoint.Untaken > 0; Thread.Sleep(2)) Frame();

        // No LateUpdate follows, so only the pause can have sent this.
        Say("away");
        Call("OnApplicationPause", true);
        Await("away", () => Call("Update"));
        Call("OnApplicationPause", false);

        Say("kick");
        Await("PeerClosed:kicked", Frame);
        StayQuiet();

        client.Connect();
        Say("again");
        Await("again", Frame);
        Call("OnApplicationQuit");
        StayQuiet();
        Call("OnDestroy");
    }

    void Say(string text) => client.Session.Endpoint.Send(1, new ArraySegment<byte>(Encoding.UTF8.GetBytes(text)));

    void Call(string method, params object[] arguments) =>
        typeof(TickdeltaClient).GetMethod(method, BindingFlags.NonPublic | BindingFlags.Instance).Invoke(client, arguments);

    void Frame()
    {
        Call("Update");
        Call("LateUpdate");
    }

    void Await(string awaited, Action frame)
    {
        for (; client.IsLive && log.Count == 0; Thread.Sleep(2)) frame();
        Expect(awaited);
    }

    void StayQuiet()
    {
        for (int i = 0; i < 10; i++) Frame();
        if (client.IsLive) log.Add("live");
        Expect("");
    }

    void Expect(string events)
    {
        if (string.Join(" ", log) != events) throw new Exception($"expected \"{events}\", but got \"{string.Join(" ", log)}\"");
        log.Clear();
    }
}
