// As much of kcp2k as docs/unity.md names, so that its code can be compiled without it.
using System;

namespace kcp2k
{
    public enum KcpChannel { Reliable, Unreliable }

    public enum ErrorCode { Timeout }

    public class KcpConfig { }

    public class KcpClient
    {
        public KcpClient(Action onConnected, Action<ArraySegment<byte>, KcpChannel> onData, Action onDisconnected, Action<ErrorCode, string> onError, KcpConfig config) { }

        public bool connected;

        public void Connect(string address, ushort port) { }

        public void Send(ArraySegment<byte> message, KcpChannel channel) { }

        public void TickIncoming() { }

        public void TickOutgoing() { }

        public void Disconnect() { }
    }
}
