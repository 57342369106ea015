using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text.RegularExpressions;

namespace Tickdelta
{
    /// <summary>
    /// Turns decimal text into the nearest double, as Go does. Mono's double.Parse misses that by one bit for numbers as plain
    /// as 0.000649, and a field's hash covers every bit of its step.
    /// </summary>
    internal static class DecimalNumber
    {
        // Both bound the work, and lie beyond what a double can use.
        const int MaxLength = 400, MaxPower = 400;
        const int FractionBits = 52, LeastExponent = -1074, GreatestExponent = 971;

        static readonly Regex form = new Regex(@"^[+-]?(?<whole>[0-9]+(_[0-9]+)*)(\.(?<fraction>[0-9]+(_[0-9]+)*))?([eE](?<power>[+-]?[0-9]+))?$");

        /// <summary>Returns false for other text, and for a number that is too large.</summary>
        public static bool TryParse(string text, out double value)
        {
            value = 0;
            Match match = form.Match(text);
            if (!match.Success || text.Length > MaxLength) return false;
            int power = 0;
            Group written = match.Groups["power"];
            if (written.Success && !int.TryParse(written.Value, NumberStyles.AllowLeadingSign, CultureInfo.InvariantCulture, out power)) return false;
            if (power < -MaxPower || power > MaxPower) return false;

            List<int> digits = Digits(match.Groups["whole"]).ToList();
            int point = digits.Count + power;
            digits.AddRange(Digits(match.Groups["fraction"]));
            for (; point < 0; point++) digits.Insert(0, 0);
            while (digits.Count < point) digits.Add(0);
            value = text[0] == '-' ? -Nearest(digits, point) : Nearest(digits, point);
            return !double.IsInfinity(value);
        }

        static IEnumerable<int> Digits(Group group) => group.Value.Where(c => c != '_').Select(c => c - '0');

        /// <summary>Halves the number until it is below one, and then doubles it to draw its bits, one more than fit.</summary>
        static double Nearest(List<int> digits, int point)
        {
            int exponent = 0;
            for (; digits.Take(point).Any(digit => digit != 0); exponent++) Halve(digits);
            digits.RemoveRange(0, point);
            long bits = 0;
            for (; bits >> FractionBits + 1 == 0 && exponent >= LeastExponent; exponent--) bits = 2 * bits + Double(digits);

            bool roundsUp = bits % 2 != 0 && (bits % 4 == 3 || digits.Any(digit => digit != 0));
            if (++exponent > GreatestExponent) return double.PositiveInfinity;

            // The leading bit, and any carry of the rounding, add to the exponent's field.
            return BitConverter.Int64BitsToDouble(((long)(exponent - LeastExponent) << FractionBits) + bits / 2 + (roundsUp ? 1 : 0));
        }

        static void Halve(List<int> digits)
        {
            int rest = 0;
            for (int i = 0; i < digits.Count; i++)
            {
                int number = 10 * rest + digits[i];
                digits[i] = number / 2;
                rest = number % 2;
            }
            if (rest != 0) digits.Add(5);
        }

        /// <summary>Doubles a fraction, and returns the bit that passes the point.</summary>
        static int Double(List<int> digits)
        {
            int carry = 0;
            for (int i = digits.Count - 1; i >= 0; i--)
            {
                int number = 2 * digits[i] + carry;
                digits[i] = number % 10;
                carry = number / 10;
            }
            return carry;
        }
    }
}
