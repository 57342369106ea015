// @ts-check
// A browser's end of the channel. docs/framing.md has the format.

const SHORT_MARK = 0xfe000001;

/**
 * @param {string} url
 * @param {number[][]} hashes What the server's Pinned has served.
 */
export async function connect(url, hashes) {
  const serverCertificateHashes = hashes.map((hash) => ({ algorithm: "sha-256", value: Uint8Array.from(hash) }));
  const session = new WebTransport(url, { serverCertificateHashes });
  await session.ready;
  const stream = await session.createBidirectionalStream();
  const reliable = stream.writable.getWriter();
  const unreliable = session.datagrams.writable.getWriter();
  return {
    session,
    /** @param {Uint8Array} message An empty one is the goodbye. */
    send(message) {
      const frame = new Uint8Array(4 + message.length);
      new DataView(frame.buffer).setUint32(0, message.length);
      frame.set(message, 4);
      return reliable.write(frame);
    },
    /** @param {Uint8Array} message */
    sendUnreliable: (message) => unreliable.write(message),
    /** Ends with the server's goodbye, and then closes the session. */
    messages: messagesOf(stream.readable.getReader(), session),
    datagrams: session.datagrams.readable.getReader(),
  };
}

/**
 * @param {ReadableStreamDefaultReader<Uint8Array>} reader
 * @param {WebTransport} session
 */
async function* messagesOf(reader, session) {
  let rest = new Uint8Array(0);
  /** @param {number} size */
  async function take(size) {
    const bytes = new Uint8Array(size);
    for (let have = 0; have < size; ) {
      if (rest.length === 0) {
        const { value } = await reader.read();
        if (!value) throw new Error("the stream ended without a goodbye");
        rest = value;
      }
      const piece = rest.subarray(0, size - have);
      bytes.set(piece, have);
      have += piece.length;
      rest = rest.subarray(piece.length);
    }
    return bytes;
  }
  async function shortLength() {
    let length = 0;
    for (let shift = 0; ; shift += 7) {
      const [byte] = await take(1);
      length |= (byte & 0x7f) << shift;
      if (byte < 0x80) return length;
    }
  }
  for (let short = false; ; ) {
    const length = short ? await shortLength() : new DataView((await take(4)).buffer).getUint32(0);
    if (length === 0) return session.close();
    if (length === SHORT_MARK) short = true;
    else yield await take(length);
  }
}
