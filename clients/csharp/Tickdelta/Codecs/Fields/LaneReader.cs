using System;

namespace Tickdelta
{
    /// <summary>Reads the new value of a lane, and teaches its model.</summary>
    internal sealed class LaneReader
    {
        const int Whole = 0, Grid = 1, Fine = 2, Zero = 3, Together = 4, Latest = 5, FirstRecent = 6;

        readonly FieldsInput input;

        public LaneReader(FieldsInput input)
        {
            this.input = input;
        }

        /// <summary>Returns the lane's new bits, given the old ones and a guess of the step between them.</summary>
        public ulong Read(LaneLayout lane, ref PartModel model, ulong old, long guess, out long step)
        {
            long was = FixedPoint.Number(lane, old);
            int mode = input.Symbol(model.Odds + PartOdds.Mode, old == 0 ? 1 : 0);
            ulong bits = lane.Mask & (mode == Zero ? 0
                : mode == Latest ? model.Latest
                : mode >= FirstRecent ? (ulong)input.Memo.Recent.Items[model.Recent + (mode - FirstRecent) % PartModel.RecentCount]
                : lane.IsFloat ? ReadFloat(mode, lane, ref model, old, was, was + guess)
                : ReadInteger(mode, ref model, was, was + guess));
            long now = FixedPoint.Number(lane, bits);
            step = lane.IsFloat ? now - was : lane.Extend((ulong)(now - was));

            if (++model.Uses == 65536) model.Uses = 256;
            if (mode != Zero)
            {
                model.Latest = bits;
                model.Step = step;
                input.Memo.Recent.Items[model.Recent + (int)((uint)bits % PartModel.RecentCount)] = (int)bits;
            }
            if (mode <= Fine && step != guess)
            {
                model.Size += 256 * Bits.Length(Bits.Abs(step - guess)) - model.Size >> Math.Min(Bits.Length((ulong)(model.Uses - 1)), 4);
                if (mode == Grid) model.OffGrid = 0;
                if (mode == Fine) LearnGrid(ref model, Bits.Abs(now), FixedPoint.Ulp(lane, bits));
            }
            return bits;
        }

        ulong ReadInteger(int mode, ref PartModel model, long was, long expected)
        {
            if (mode == Together) return (ulong)(was + model.Step);
            if (mode != Whole) throw TickdeltaException.Malformed("an integer is coded as a float");
            return (ulong)(expected + Residual(ref model, was, 0));
        }

        ulong ReadFloat(int mode, LaneLayout lane, ref PartModel model, ulong old, long was, long expected)
        {
            const int places = FixedPoint.Places;
            switch (mode)
            {
                case Whole:
                    return FixedPoint.ToFloat(lane, (expected + (1 << places - 1) >> places) + Residual(ref model, was, places) << places);
                case Grid:
                    long unit = Math.Max(model.Grid, 1);
                    return FixedPoint.ToFloat(lane, (expected / unit + Residual(ref model, was, Bits.Length((ulong)unit) - 1)) * unit);
                case Together:
                    return FixedPoint.ToFloat(lane, was + model.Step);
            }

            // A cell of 2^k, and then the float's bits within it.
            int k = Math.Max((model.Size >> 8) - 7, 0);
            if (was != 0) k = Math.Max(k, FixedPoint.Ulp(lane, old));
            long cell = expected / (1L << k) + Residual(ref model, was, k);
            if (cell == 0) return old + (ulong)Bits.Unzigzag(input.Number(SharedOdds.OddFloat));
            ulong edge = FixedPoint.ToFloat(lane, cell << k);
            return edge | input.Range.Raw((int)Bits.Clamp(k - FixedPoint.Ulp(lane, edge), 0, 52));
        }

        long Residual(ref PartModel model, long was, int unit)
        {
            long size = (long)input.Expected(ref model, unit);
            return size != 0 && input.Bit(model.Odds + PartOdds.Sign + Math.Sign(was) + 1) ? -size : size;
        }

        /// <summary>Finds the unit of floats that were once integers.</summary>
        static void LearnGrid(ref PartModel model, ulong size, int ulp)
        {
            model.OffGrid = (model.OffGrid + 1) % 256;
            if (model.OffGrid < 2 || model.OffGrid >= 8 && model.OffGrid % 32 != 0) return;
            ulong divisor = GreatestCommonDivisor(size, (ulong)model.Grid);
            bool isGrid = Bits.Length(divisor) > Math.Max(ulp, 0) + 5;
            model.Grid = (long)(isGrid ? divisor : size);
            if (isGrid) model.OffGrid = Math.Min(model.OffGrid, 4);
        }

        static ulong GreatestCommonDivisor(ulong a, ulong b) => b == 0 ? a : GreatestCommonDivisor(b, a % b);
    }
}
