using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Holds the acks and receipts of version 2 until another message can carry them, or they can wait no longer.</summary>
    internal sealed class Answers
    {
        const int MostUnreported = 4096;

        // Each is what the protocol allows, less a frame or two of the game, which asks for packets only that often.
        static readonly TimeSpan ackWait = TimeSpan.FromMilliseconds(70), reliableAckWait = TimeSpan.FromMilliseconds(460);
        static readonly TimeSpan receiptWait = TimeSpan.FromMilliseconds(1200), watchedReceiptWait = TimeSpan.FromMilliseconds(4950);
        static readonly TimeSpan hurryTime = TimeSpan.FromMilliseconds(250), restartTime = TimeSpan.FromSeconds(10);

        readonly List<InboundStream> unacked = new List<InboundStream>();
        readonly Inbox inbox;
        readonly Terms terms;
        TimeSpan? ackBy, receiptBy;
        TimeSpan hurryUntil, promptUntil;
        long reported, reportedCost, noticed, hurriedArrivals;

        public Answers(Inbox inbox, Terms terms)
        {
            this.inbox = inbox;
            this.terms = terms;
        }

        /// <summary>When a packet must go for their sake.</summary>
        public TimeSpan? Deadline => inbox.Taken != noticed ? TimeSpan.MinValue : Times.Earlier(ackBy, receiptBy);

        /// <summary>Notes that a stream has something to ack.</summary>
        public void Owe(InboundStream stream, bool atOnce, Lanes lanes, TimeSpan now)
        {
            if (!unacked.Contains(stream)) unacked.Add(stream);
            ackBy = Times.Earlier(ackBy, atOnce || now < hurryUntil ? now : now + (lanes.Unreliable == 0 ? reliableAckWait : ackWait));
        }

        public void Forget(InboundStream stream)
        {
            unacked.Remove(stream);
            if (unacked.Count == 0) ackBy = null;
        }

        public void Hurry(TimeSpan now)
        {
            hurryUntil = now + hurryTime;
            hurriedArrivals = inbox.Arrived;
            if (ackBy != null) ackBy = now;
        }

        public void Restarted(TimeSpan now) => promptUntil = now + restartTime;

        /// <summary>Sets the time for a receipt of what the game has taken since the last call.</summary>
        public void Notice(TimeSpan now)
        {
            noticed = inbox.Taken;
            if (now < hurryUntil) hurriedArrivals = inbox.Arrived;
            if (noticed == reported) return;
            bool atOnce = now < promptUntil || reported < hurriedArrivals || noticed - reported >= MostUnreported || inbox.TakenCost - reportedCost >= terms.Queue / 4;
            receiptBy = Times.Earlier(receiptBy, atOnce ? now : now + (terms.Watched && terms.PeerWatched ? watchedReceiptWait : receiptWait));
        }

        public void NoteReceipt()
        {
            reported = noticed = inbox.Taken;
            reportedCost = inbox.TakenCost;
            receiptBy = null;
        }

        /// <summary>Writes as many as fit in a number of bytes. A receipt that is not due rides only on the reliable lane, as nothing repeats it.</summary>
        public void WriteRiders(Writer riders, int room, bool isSure, TimeSpan now)
        {
            if (inbox.Taken != reported && (isSure || receiptBy <= now) && riders.Length + Rider.Longest <= room)
            {
                riders.Byte(Rider.Receipt);
                riders.Fixed(4, (ulong)inbox.Taken);
                NoteReceipt();
            }
            while (unacked.Count > 0 && riders.Length + 2 * Rider.Longest <= room)
            {
                unacked[0].WriteAcks(riders, now);
                Forget(unacked[0]);
            }
        }
    }
}
