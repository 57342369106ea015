// As much of kcp2k as the sample names, so that it can be compiled and run without it. Its one lane is a TCP connection.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using Tickdelta;

namespace kcp2k
{
    public enum KcpChannel { Reliable, Unreliable }

    public enum ErrorCode { Timeout }

    public static class Log
    {
        public static Action<string> Warning = Console.WriteLine;
    }

    public class KcpConfig
    {
        public KcpConfig(int FastResend = 0) { }
    }

    public class KcpClient
    {
        public int reliableMax = 1200, unreliableMax;
        protected Socket socket;

        readonly Action onConnected, onDisconnected;
        readonly Action<ArraySegment<byte>, KcpChannel> onData;
        readonly LengthFraming framing = new LengthFraming();
        readonly Queue<byte[]> queue = new Queue<byte[]>();
        readonly byte[] buffer = new byte[4096];
        bool connected;

        public KcpClient(Action onConnected, Action<ArraySegment<byte>, KcpChannel> onData, Action onDisconnected, Action<ErrorCode, string> onError, KcpConfig config)
        {
            this.onConnected = onConnected;
            this.onData = onData;
            this.onDisconnected = onDisconnected;
        }

        public int SendQueueCount => queue.Count;

        public void Connect(string address, ushort port)
        {
            socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
            socket.Connect(IPAddress.Parse(address), port);
        }

        // As in kcp2k, a reliable message leaves only with TickOutgoing.
        public void Send(ArraySegment<byte> message, KcpChannel channel) => queue.Enqueue(framing.Frame(message).ToArray());

        public void TickIncoming()
        {
            if (!connected) onConnected();
            connected = true;
            while (connected && socket.Poll(0, SelectMode.SelectRead))
            {
                var input = new ArraySegment<byte>(buffer, 0, socket.Receive(buffer, 0, buffer.Length, SocketFlags.None, out SocketError _));
                if (input.Count == 0) Disconnect();
                while (framing.TryRead(ref input, out ArraySegment<byte> message)) onData(message, KcpChannel.Reliable);
            }
        }

        public void TickOutgoing()
        {
            foreach (byte[] frame in queue) socket.Send(frame, 0, frame.Length, SocketFlags.None, out SocketError _);
            queue.Clear();
        }

        public void Disconnect()
        {
            connected = false;
            onDisconnected();
        }
    }
}
