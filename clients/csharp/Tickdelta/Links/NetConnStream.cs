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
        readonly Func<ArraySegment<byte>, int> writeAll;
        readonly object turn = new object();
        Task lastWrite = Task.CompletedTask;
        ArraySegment<byte> input;
        Slice decoded = Slice.Empty;

        /// <summary>Takes over a connected stream, and sends the hello.</summary>
        public NetConnStream(Stream inner)
        {
            if (inner == null) throw new ArgumentNullException(nameof(inner));
            this.inner = inner;
            reader = new NetConnReader(writer);
            writeAll = WriteAll;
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
            lock (writer)
            {
                for (Slice rest = Slice.Of(new ArraySegment<byte>(buffer, offset, count)); rest.Length > 0;)
                {
                    Slice front = rest.Cut(0, Math.Min(rest.Length, LongestWrite));
                    writer.Write(front.Segment);
                    Flush();
                    rest = rest.From(front.Length);
                }
            }
        }

        /// <summary>Writes on a thread of the pool, after the writes that were begun before.</summary>
        public override Task WriteAsync(byte[] buffer, int offset, int count, CancellationToken cancellationToken) =>
            QueueWrite(buffer, offset, count, null, cancellationToken);

        /// <summary>Does what <see cref="WriteAsync(byte[], int, int, CancellationToken)"/> does.</summary>
        public override IAsyncResult BeginWrite(byte[] buffer, int offset, int count, AsyncCallback callback, object state)
        {
            Task write = QueueWrite(buffer, offset, count, state, CancellationToken.None);
            if (callback != null) write.ContinueWith(done => callback(done), TaskScheduler.Default);
            return write;
        }

        /// <inheritdoc/>
        public override void EndWrite(IAsyncResult asyncResult) => ((Task)asyncResult).GetAwaiter().GetResult();

        /// <inheritdoc/>
        public override void Flush()
        {
            lock (writer)
            {
                writer.Pump(writeAll);
                inner.Flush();
            }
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

        // The base class would make a write wait for a read that is under way, which may in turn wait for the server's answer to that write.
        Task QueueWrite(byte[] buffer, int offset, int count, object state, CancellationToken cancellation)
        {
            lock (turn)
            {
                lastWrite = lastWrite.ContinueWith(
                    (before, _) => Write(buffer, offset, count), state, cancellation, TaskContinuationOptions.LazyCancellation, TaskScheduler.Default);
                return lastWrite;
            }
        }

        int WriteAll(ArraySegment<byte> bytes)
        {
            inner.Write(bytes.Array, bytes.Offset, bytes.Count);
            return bytes.Count;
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
