using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net.Sockets;
using System.Threading.Tasks;

namespace Tickdelta.Tests
{
    static class NetConns
    {
        /// <summary>Writes to a server that greets and then returns all bytes, while it reads them back.</summary>
        public static void Echo(string port, string greeting, List<Slice> writes)
        {
            byte[] want = System.Text.Encoding.UTF8.GetBytes(greeting).Concat(writes.SelectMany(write => write.ToArray())).ToArray();
            using (var stream = new NetConnStream(new TcpClient("127.0.0.1", int.Parse(port)) { NoDelay = true }.GetStream()))
            {
                Task writing = Task.Run(() => writes.ForEach(write => stream.Write(write.Array, write.Offset, write.Length)));
                Check.That(new BinaryReader(stream).ReadBytes(want.Length).SequenceEqual(want), "the bytes to come back");
                writing.Wait();

                // A read waits for writes that are all begun at once, in both of the asynchronous styles.
                byte[] numbers = Enumerable.Range(0, 20).Select(number => (byte)number).ToArray(), first = new byte[1];
                IAsyncResult reading = stream.BeginRead(first, 0, 1, null, null), begun = stream.BeginWrite(numbers, 0, 1, null, numbers);
                Task[] later = Enumerable.Range(1, numbers.Length - 1).Select(at => stream.WriteAsync(numbers, at, 1)).ToArray();
                stream.EndWrite(begun);
                Check.That(begun.AsyncState == numbers && stream.EndRead(reading) == 1, "a write to pass a read");
                Check.That(first.Concat(new BinaryReader(stream).ReadBytes(numbers.Length - 1)).SequenceEqual(numbers), "the writes in the order of the calls");
                Task.WaitAll(later);
            }
        }

        /// <summary>Reads a client's frames of docs/spec/netconn-format.md as if a server with the mirrored id had sent them.</summary>
        public static List<string> Read(IEnumerable<byte> bytes, int cut)
        {
            var reader = new NetConnReader(new NetConnWriter(~0x0807060504030201UL));
            var items = new List<string>();
            byte[] all = bytes.ToArray();
            foreach (var piece in new[] { new ArraySegment<byte>(all, 0, cut), new ArraySegment<byte>(all, cut, all.Length - cut) })
            {
                for (var input = piece; reader.TryRead(ref input, out ArraySegment<byte> item, out bool isPacket);) items.Add((isPacket ? "packet " : "") + Check.Hex(item));
            }
            items.Add(Check.Hex(reader.Finish()));
            return items;
        }
    }
}
