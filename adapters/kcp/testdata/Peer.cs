// A stock kcp2k peer for the tests, on loopback. It echoes each message on its
// channel, but "unreliably" on that one, and disconnects at "bye". It ends with
// its connection, or with its standard input.
//
// usage: Peer.exe server | client PORT
using System;
using System.Net;
using System.Net.Sockets;
using System.Text;
using System.Threading;
using kcp2k;

static class Peer
{
    static volatile bool running = true;

    static bool Is(ArraySegment<byte> message, string text) =>
        Encoding.ASCII.GetString(message.Array, message.Offset, message.Count) == text;

    static KcpChannel WayBack(ArraySegment<byte> message, KcpChannel channel) =>
        Is(message, "unreliably") ? KcpChannel.Unreliable : channel;

    static void Left()
    {
        Console.WriteLine("disconnected");
        running = false;
    }

    sealed class LoopbackServer : KcpServer
    {
        static LoopbackServer self;

        public LoopbackServer(KcpConfig config) : base(id => { }, Echo, id => Left(), (id, code, text) => { }, config)
        {
            self = this;
            socket = new Socket(AddressFamily.InterNetwork, SocketType.Dgram, ProtocolType.Udp) { Blocking = false };
            socket.Bind(new IPEndPoint(IPAddress.Loopback, 0));
            Console.WriteLine(socket.LocalEndPoint);
        }

        static void Echo(int id, ArraySegment<byte> message, KcpChannel channel)
        {
            if (Is(message, "bye")) self.Disconnect(id);
            else self.Send(id, message, WayBack(message, channel));
        }
    }

    static Action Connect(ushort port, KcpConfig config)
    {
        KcpClient client = null;
        Action<ArraySegment<byte>, KcpChannel> echo = (message, channel) =>
        {
            if (Is(message, "bye")) client.Disconnect();
            else client.Send(message, WayBack(message, channel));
        };
        client = new KcpClient(() => { }, echo, Left, (code, text) => { }, config);
        client.Connect("127.0.0.1", port);
        return client.Tick;
    }

    static void Main(string[] args)
    {
        Log.Info = Log.Warning = Log.Error = text => { };
        KcpConfig config = new KcpConfig(DualMode: false, Timeout: 120000);
        Action tick = args[0] == "server" ? new LoopbackServer(config).Tick : Connect(ushort.Parse(args[1]), config);
        new Thread(() => { Console.In.Read(); running = false; }) { IsBackground = true }.Start();
        while (running)
        {
            tick();
            Thread.Sleep(2);
        }
    }
}
