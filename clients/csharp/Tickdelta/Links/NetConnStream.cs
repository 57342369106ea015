using System;
using System.IO;
using System.Threading;
using System.Threading.Tasks;

namespace Tickdelta
{
    /// <summary>
    /// Compresses a game's own stream to a server of the Go package netconn: wrap the NetworkStream, and go on as before. One thread
    /// may read while another writes. It drops packets, so a game that also publishes uses the reader and the writer themselves.
    /// </summary>
    public sealed class NetConnStream : Stream
    {
        const int LongestWrite = 1 << 20;

        readonly NetConnWriter writer = new NetConnWriter();
        readonly NetConnReader reader;
        readonly byte[] received = new byte[16 << 10];
        readonly Stream inner;
        ArraySegment<byte> input;
        Slice decoded = Slice.Empty;

        /// <summary>Takes over a connected stream, and sends the hello.</summary>
        public NetConnStream(Stream inner)
        {
            if (inner == null) throw new ArgumentNullException(nameof(inner));
            this.inner = inner;
            reader = new NetConnReader(writer);
            Flush();
        }

        /// <inheritdoc/>
        public override bool CanRead => inner.CanRead;

        /// <inheritdoc/>
        public override bool CanWrite => inner.CanWrite;

        /// <inheritdoc/>
        public override bool CanSeek => false;

        /// <inheritdoc/>
        public override long Length => throw new NotSupportedException();

        /// <inheritdoc/>
        public override long Position
        {
            get { throw new NotSupportedException(); }
            set { throw new NotSupportedException(); }
        }

        /// <summary>Waits for some of the server's bytes. Damaged ones give an IOException around a <see cref="TickdeltaException"/>.</summary>
        public override int Read(byte[] buffer, int offset, int count)
        {
            try
            {
                if (decoded.Length == 0 && count > 0) decoded = NextWrite();
            }
            catch (TickdeltaException error)
            {
                throw new IOException(error.Message, error);
            }
            count = Math.Min(count, decoded.Length);
            decoded.Cut(0, count).CopyTo(buffer, offset);
            decoded = decoded.From(count);
            return count;
        }

        /// <summary>Sends the bytes at once.</summary>
        public override void Write(byte[] buffer, int offset, int count)
        {
            for (Slice rest = Slice.Of(new ArraySegment<byte>(buffer, offset, count)); rest.Length > 0;)
            {
                Slice front = rest.Cut(0, Math.Min(rest.Length, LongestWrite));
                writer.Write(front.Segment);
                Flush();
                rest = rest.From(front.Length);
            }
        }

        /// <summary>Writes on a thread of the pool. The base class would make it wait for a read that is under way.</summary>
        public override Task WriteAsync(byte[] buffer, int offset, int count, CancellationToken cancellationToken) =>
            Task.Run(() => Write(buffer, offset, count), cancellationToken);

        /// <inheritdoc/>
        public override void Flush()
        {
            ArraySegment<byte> output = writer.Output();
            if (output.Count > 0) inner.Write(output.Array, output.Offset, output.Count);
            writer.Sent(output.Count);
            inner.Flush();
        }

        /// <inheritdoc/>
        public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();

        /// <inheritdoc/>
        public override void SetLength(long value) => throw new NotSupportedException();

        /// <inheritdoc/>
        protected override void Dispose(bool disposing)
        {
            if (disposing) inner.Dispose();
            base.Dispose(disposing);
        }

        Slice NextWrite()
        {
            while (true)
            {
                bool found = reader.TryRead(ref input, out ArraySegment<byte> bytes, out bool isPacket);
                if (found && !isPacket) return Slice.Of(bytes);
                if (found) continue;
                input = new ArraySegment<byte>(received, 0, inner.Read(received, 0, received.Length));
                if (input.Count == 0) return Slice.Of(reader.Finish());
            }
        }
    }
}
