using System;

namespace Tickdelta
{
    /// <summary>Decodes RFC 3284 with the default code table and no extension, which is all that a sender writes.</summary>
    internal sealed class VcdiffDecoder : Decoder
    {
        const ulong Magic = 0x00C4C3D6;
        const int FromSource = 1, FromTarget = 2;
        const int SelfMode = 0, HereMode = 1, FirstNearMode = 2, FirstSameMode = 6, Modes = 9;

        // Two instructions for each code.
        static readonly Instruction[] codeTable = DefaultCodeTable();

        readonly long[] near = new long[FirstSameMode - FirstNearMode];
        readonly long[] same = new long[(Modes - FirstSameMode) * 256];
        int nextNear;
        Reader data, instructions, addresses;

        enum Op : byte { None, Add, Run, Copy }

        public override Memo Decode(Slice baseline, Memo memo, Slice payload, Writer target)
        {
            var file = new Reader(payload);
            if (file.Fixed(4) != Magic) throw TickdeltaException.Malformed("the payload is not VCDIFF");
            if (file.Byte() != 0) throw Unsupported();
            while (file.Left > 0) ReadWindow(ref file, baseline, target);
            return null;
        }

        void ReadWindow(ref Reader file, Slice baseline, Writer target)
        {
            int indicator = file.Byte();
            if (indicator > FromTarget) throw Unsupported();
            Slice segment = Slice.Empty;
            if (indicator != 0)
            {
                Slice from = indicator == FromSource ? baseline : target.Written;
                long length = Integer(ref file), position = Integer(ref file);
                if (position + length > from.Length) throw TickdeltaException.Malformed("a window lies outside its source");
                segment = from.Cut((int)position, (int)length);
            }

            var window = new Reader(file.Take((ulong)Integer(ref file)));
            int start = target.Length;
            long end = start + Integer(ref window);
            if (window.Byte() != 0) throw Unsupported();
            long dataLength = Integer(ref window), instructionsLength = Integer(ref window), addressesLength = Integer(ref window);
            data = new Reader(window.Take((ulong)dataLength));
            instructions = new Reader(window.Take((ulong)instructionsLength));
            addresses = new Reader(window.Take((ulong)addressesLength));

            Array.Clear(near, 0, near.Length);
            Array.Clear(same, 0, same.Length);
            nextNear = 0;
            while (instructions.Left > 0)
            {
                int code = instructions.Byte();
                Execute(codeTable[2 * code], segment, target, start, end);
                Execute(codeTable[2 * code + 1], segment, target, start, end);
            }
            if (target.Length != end || window.Left + data.Left + addresses.Left != 0) throw TickdeltaException.Malformed("a window's lengths do not add up");
        }

        void Execute(Instruction instruction, Slice segment, Writer target, int start, long end)
        {
            if (instruction.Op == Op.None) return;
            long size = instruction.Size != 0 ? instruction.Size : Integer(ref instructions);
            if (size > end - target.Length) throw TickdeltaException.Malformed("an instruction runs past its window");
            if (instruction.Op == Op.Add)
            {
                target.Bytes(data.Take((ulong)size));
            }
            else if (instruction.Op == Op.Run)
            {
                target.Byte(data.Byte(), (ulong)size);
            }
            else
            {
                long address = Address(instruction.Mode, (long)segment.Length + target.Length - start);
                int inSegment = (int)Bits.Clamp(segment.Length - address, 0, size);
                if (inSegment > 0) target.Bytes(segment.Cut((int)address, inSegment));
                if (size > inSegment) target.Repeat((int)(start + address + inSegment - segment.Length), (ulong)(size - inSegment));
            }
        }

        long Address(int mode, long here)
        {
            long address = mode == SelfMode ? Integer(ref addresses)
                : mode == HereMode ? here - Integer(ref addresses)
                : mode < FirstSameMode ? near[mode - FirstNearMode] + Integer(ref addresses)
                : same[(mode - FirstSameMode) * 256 + addresses.Byte()];
            if (address < 0 || address >= here) throw TickdeltaException.Malformed("a copy starts outside what is known");
            near[nextNear] = same[address % same.Length] = address;
            nextNear = (nextNear + 1) % near.Length;
            return address;
        }

        /// <summary>Reads a number of seven bits a byte, highest first, unlike the rest of the protocol.</summary>
        static long Integer(ref Reader reader)
        {
            for (long value = 0; value >> 48 == 0;)
            {
                byte next = reader.Byte();
                value = value << 7 | next & 0x7FL;
                if (next < 0x80) return value;
            }
            throw TickdeltaException.Malformed("a number is too large");
        }

        static TickdeltaException Unsupported() => TickdeltaException.Malformed("the payload uses an extension of VCDIFF");

        static Instruction[] DefaultCodeTable()
        {
            var table = new Instruction[2 * 256];
            int at = 0;
            Action<Instruction, Instruction> code = (first, second) => { table[at++] = first; table[at++] = second; };
            var none = default(Instruction);

            code(new Instruction(Op.Run, 0), none);
            for (int size = 0; size <= 17; size++) code(new Instruction(Op.Add, size), none);
            for (int mode = 0; mode < Modes; mode++)
            {
                code(new Instruction(Op.Copy, 0, mode), none);
                for (int size = 4; size <= 18; size++) code(new Instruction(Op.Copy, size, mode), none);
            }
            for (int mode = 0; mode < Modes; mode++)
            {
                for (int added = 1; added <= 4; added++)
                {
                    for (int size = 4; size <= (mode < FirstSameMode ? 6 : 4); size++) code(new Instruction(Op.Add, added), new Instruction(Op.Copy, size, mode));
                }
            }
            for (int mode = 0; mode < Modes; mode++) code(new Instruction(Op.Copy, 4, mode), new Instruction(Op.Add, 1));
            return table;
        }

        readonly struct Instruction
        {
            public readonly Op Op;
            public readonly byte Size, Mode;

            public Instruction(Op op, int size, int mode = 0)
            {
                Op = op;
                Size = (byte)size;
                Mode = (byte)mode;
            }
        }
    }
}
