namespace Tickdelta
{
    /// <summary>The last checks between a verified message and the game's queue.</summary>
    internal sealed class Handover
    {
        readonly Session session;
        readonly Writer widened;

        public Handover(Session session)
        {
            this.session = session;
            widened = new Writer(session.Limits.Incoming);
        }

        /// <summary>Queues a message of the agreed schema. It returns false if the queue is full, and throws for any other refusal.</summary>
        public bool TryGive(Message message, long order = 0)
        {
            Format format = session.Terms.Inbound(message.Stream);
            int sentLength = message.Bytes.Count;
            if (format.Agreed != format.Local)
            {
                widened.Clear();
                format.Agreed.Layout.Widen(Slice.Of(message.Bytes), format.Local.Layout, widened);
                message = message.With(widened.Written);
            }
            if (!session.Inbox.HasRoom(message.Delivery, sentLength))
            {
                session.Stats.Drop(DropReason.QueueFull);
                return false;
            }
            while (session.QueuedMemory + message.Bytes.Count + Pool.Overhead > session.Limits.Memory)
            {
                bool shed = session.Inbox.TryShedHeld();
                if (!shed) throw new TickdeltaException(ErrorCause.Memory, $"the messages not yet taken fill the limit of {session.Limits.Memory} bytes");
            }
            if (session.InstallHook != null && !session.InstallHook(message))
            {
                throw new TickdeltaException(ErrorCause.Refused, $"the game refused a message of stream {message.Stream}");
            }
            session.Inbox.Add(message, sentLength, order);
            session.Installed(message);
            return true;
        }

        /// <summary>Does the same for bytes that no decoder of the stream has checked.</summary>
        public bool TryCheckAndGive(Message message)
        {
            session.Terms.Inbound(message.Stream).Agreed?.Layout.Check(Slice.Of(message.Bytes));
            return TryGive(message);
        }
    }
}
