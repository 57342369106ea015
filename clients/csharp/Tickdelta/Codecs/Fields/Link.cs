namespace Tickdelta
{
    internal enum LinkForm { None, Inertia, Drift, Velocity }

    /// <summary>Predicts a lane's step in proportion to an input.</summary>
    internal struct Link
    {
        const ulong LearnLimit = 1UL << 40;
        const long MaxGain = 1 << 22;

        public LinkForm Form;
        public int Source, Uses;
        long gain, weight;

        public long Predict(long input) => input * gain + (1 << 15) >> 16;

        /// <summary>Adjusts the gain, and returns the bit length of the error that the link made before.</summary>
        public int Learn(long input, long step)
        {
            int error = Bits.Length(Bits.Abs(step - Predict(input)));
            ulong size = Bits.Abs(input);
            if (input != 0 && size < LearnLimit && Bits.Abs(step) < LearnLimit)
            {
                long miss = (step << 16) - input * gain;
                if (Uses >= 2)
                {
                    long most = (long)(size * Bits.Abs(gain) >> 4) + (1 << 16);
                    miss = Bits.Clamp(miss, -most, most);
                }
                weight += (long)size - (weight >> 5);
                gain = Bits.Clamp(gain + (input < 0 ? -miss : miss) / weight, -MaxGain, MaxGain);
            }
            if (Uses < 255) Uses++;
            return error;
        }
    }
}
