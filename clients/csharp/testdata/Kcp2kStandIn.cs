// As much of kcp2k as the sample names, so that it can be compiled without it.
using System;
using System.Net.Sockets;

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
        public KcpClient(Action onConnected, Action<ArraySegment<byte>, KcpChannel> onData, Action onDisconnected, Action<ErrorCode, string> onError, KcpConfig config) { }

        protected Socket socket;
        public int reliableMax, unreliableMax, SendQueueCount;

        public void Connect(string address, ushort port) { }

        public void Send(ArraySegment<byte> message, KcpChannel channel) { }

        public void TickIncoming() { }

        public void TickOutgoing() { }

        public void Disconnect() { }
    }
}
