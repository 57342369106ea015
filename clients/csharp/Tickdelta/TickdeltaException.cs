using System;
using System.Linq;

namespace Tickdelta
{
    /// <summary>The cause of a <see cref="TickdeltaException"/>. Later releases may add causes.</summary>
    public enum ErrorCause
    {
        /// <summary>Bytes are truncated, or break the protocol or the schema.</summary>
        Malformed = 1,
        /// <summary>A message was damaged, or belongs to another session.</summary>
        Checksum,
        /// <summary>A message does not suit the codec or schema of its stream.</summary>
        Format,
        /// <summary>A message exceeds <see cref="Limits.Snapshot"/> of either end, or a frame its limit.</summary>
        TooLarge,
        /// <summary>One more stream would exceed <see cref="Limits.Streams"/> of either end.</summary>
        TooManyStreams,
        /// <summary>A message would exceed <see cref="Limits.Memory"/>.</summary>
        Memory,
        /// <summary>The messages that the peer has not taken yet fill <see cref="Limits.QueueBytes"/>.</summary>
        Full,
        /// <summary><see cref="Config.Install"/> returned false.</summary>
        Refused,
        /// <summary>The peer lost its state while <see cref="Delivery.Every"/> streams were in use, so messages may be missing.</summary>
        PeerRestarted,

        // Connection.Refuse takes every cause from here on as final.

        /// <summary>This end closed the connection.</summary>
        Closed,
        /// <summary>The peer closed the connection. <see cref="TickdeltaException.Reason"/> says why.</summary>
        PeerClosed,
        /// <summary>Nothing valid was heard for <see cref="Limits.Silence"/>. The connection has ended.</summary>
        PeerGone,
        /// <summary>The ends share no version, codec or schema, or the server of a <see cref="SessionClient"/> has no sessions. The connection has ended.</summary>
        Incompatible,
        /// <summary>The peer installed nothing for <see cref="Limits.Stall"/>. The connection has ended.</summary>
        Stalled,
        /// <summary>The peer kept sending what it should not. The connection has ended.</summary>
        Misbehaving,
        /// <summary>A <see cref="SessionClient"/> came back, but the server has ended its session or restarted. The connection has ended.</summary>
        SessionRefused,
        /// <summary>The server has no room for another session. The connection has ended.</summary>
        ServerFull,
    }

    /// <summary>Why a message or a call was refused, or why a connection ended. Nothing was half applied.</summary>
    public sealed class TickdeltaException : Exception
    {
        internal TickdeltaException(ErrorCause cause, string message, Exception inner = null) : base($"{cause}: {Printable(message)}", inner)
        {
            Cause = cause;
        }

        /// <summary>The cause.</summary>
        public ErrorCause Cause { get; }

        /// <summary>What the end that closed the connection gave as its reason, or null. It is the peer's text, so escape it for display.</summary>
        public string Reason { get; private set; }

        internal static TickdeltaException ClosedWith(ErrorCause cause, string reason) => new TickdeltaException(cause, reason) { Reason = reason };

        internal static TickdeltaException Malformed(string message) => new TickdeltaException(ErrorCause.Malformed, message);

        /// <summary>A message may quote the peer, and usually ends up in a log.</summary>
        static string Printable(string text) => string.Concat(text.Select(letter => char.IsControl(letter) ? '?' : letter));
    }
}
