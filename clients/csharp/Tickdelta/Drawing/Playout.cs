using System;

namespace Tickdelta
{
    /// <summary>Two states to blend. Their bytes are valid until the next packet is handled or the next sample is taken.</summary>
    public struct PlayoutFrame
    {
        /// <summary>The state at or before the moment to draw.</summary>
        public ArraySegment<byte> Earlier { get; internal set; }

        /// <summary>The state after it.</summary>
        public ArraySegment<byte> Later { get; internal set; }

        /// <summary>The tick of <see cref="Earlier"/>.</summary>
        public uint EarlierTick { get; internal set; }

        /// <summary>The tick of <see cref="Later"/>.</summary>
        public uint LaterTick { get; internal set; }

        /// <summary>From 0 at the earlier to 1 at the later.</summary>
        public double T { get; internal set; }

        /// <summary>How far this is behind the states as they arrive.</summary>
        public TimeSpan Delay { get; internal set; }

        /// <summary>Whether the next state is overdue, so that both are the newest.</summary>
        public bool Starved { get; internal set; }
    }

    /// <summary>
    /// The interpolation buffer of one stream, from <see cref="Endpoint.PlayoutOf"/>. It keeps the recent states, and says which
    /// two to draw. Its delay adapts to jitter and loss, by running a little faster or slower, and never by going back.
    /// </summary>
    public sealed class Playout
    {
        const int MostStates = 128;

        // The playhead makes up for an error within about this many seconds, but its speed changes by a tenth at most.
        const double CorrectionTime = 0.25, MostCorrection = 0.1;

        readonly Ring<State> states = new Ring<State>(2 * MostStates);
        readonly TickLine line;
        readonly RoundTrip roundTrip;
        readonly Pool pool;
        readonly int mostBytes;

        // Ticks count from the first of a timeline, so they do not wrap.
        uint firstTick;
        double playhead, sampledAt;
        bool playing;

        internal Playout(double tickRate, RoundTrip roundTrip, int mostBytes)
        {
            line = new TickLine(tickRate > 0 ? 1 / tickRate : 0);
            this.roundTrip = roundTrip;
            this.mostBytes = mostBytes;
            pool = new Pool(mostBytes);
        }

        /// <summary>The states that were given up undrawn, to keep the buffer within its bounds.</summary>
        public long DroppedStates { get; private set; }

        long Newest => states.At(states.Count - 1).Tick;

        /// <summary>Gives what to draw now, or returns false before the first state. Frames never go back, unless the server's ticks do.</summary>
        public bool TrySample(TimeSpan now, out PlayoutFrame frame)
        {
            frame = default(PlayoutFrame);
            if (states.Count == 0) return false;
            double at = now.TotalSeconds;
            if (line.Period > 0) Advance(at);
            // A lone state after a pause shows no rate, and the next may never come.
            else if (!playing || at - line.Mean > TickLine.MaxDelay) playhead = Newest;
            sampledAt = Math.Max(sampledAt, at);
            frame.Starved = playhead > Newest;
            playhead = Math.Max(Math.Min(playhead, Newest), states.At(0).Tick);
            while (states.Count > 1 && states.At(1).Tick <= playhead) DropOldest();

            State earlier = states.At(0), later = states.At(Math.Min(1, states.Count - 1));
            frame.Earlier = earlier.Bytes.Segment;
            frame.Later = later.Bytes.Segment;
            frame.EarlierTick = firstTick + (uint)earlier.Tick;
            frame.LaterTick = firstTick + (uint)later.Tick;
            frame.T = states.Count == 1 ? 0 : (playhead - earlier.Tick) / (later.Tick - earlier.Tick);
            double delay = line.Period > 0 ? at - line.Mean - playhead * line.Period : 0;
            frame.Delay = TimeSpan.FromSeconds(Math.Max(0, Math.Min(delay, int.MaxValue)));
            return true;
        }

        /// <summary>Estimates the tick that the server is at now, from 0 to 2^32. It returns false until the rate is known.</summary>
        public bool TryGetServerTick(TimeSpan now, out double tick)
        {
            tick = 0;
            if (states.Count == 0 || line.Period == 0) return false;
            double arrival = now.TotalSeconds + roundTrip.Smoothed.TotalSeconds / 2;
            tick = (firstTick + Math.Max(0, (arrival - line.Mean) / line.Period)) % (1L << 32);
            return true;
        }

        internal void WarmUp(int bytes) => pool.WarmUp(bytes, 32);

        internal void Add(uint tick, Slice bytes, TimeSpan now)
        {
            if (states.Count == 0 || (int)(tick - firstTick - (uint)Newest) < 0)
            {
                while (states.Count > 0) DropOldest();
                line.Clear();
                firstTick = tick;
                playing = false;
            }
            long reached = states.Count > 0 ? Newest : 0;
            var state = new State { Tick = reached + (tick - firstTick - (uint)reached), Bytes = pool.Copy(bytes) };
            if (states.Count > 0 && state.Tick == reached)
            {
                pool.Return(states.At(states.Count - 1).Bytes);
                states.At(states.Count - 1) = state;
            }
            else
            {
                states.Enqueue(state);
                line.Note(now.TotalSeconds, state.Tick, reached);
            }

            // A game that does not draw for a while keeps no more than any delay can need.
            while (states.Count > 2 && (states.Count > MostStates || pool.Lent > mostBytes || (Newest - states.At(1).Tick) * line.Period > 2 * TickLine.MaxDelay))
            {
                DropOldest();
                DroppedStates++;
            }
        }

        void DropOldest() => pool.Return(states.Dequeue().Bytes);

        void Advance(double at)
        {
            double elapsed = Math.Max(0, at - sampledAt), aim = (at - line.Safe) / line.Period, error = (aim - playhead) * line.Period - elapsed;
            double correction = Math.Max(-MostCorrection, Math.Min(error / CorrectionTime, MostCorrection));

            // Far ahead, as after a rise in the round trip, a tenth would starve for seconds.
            if (error < -CorrectionTime / 4) correction = -0.5;
            playhead = !playing || error > CorrectionTime ? aim : playhead + elapsed * (1 + correction) / line.Period;
            playing = true;
        }

        struct State
        {
            public long Tick;
            public Slice Bytes;
        }
    }
}
