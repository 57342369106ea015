import { type Channel, type Dialer, MAX_BACKLOG, RELIABLE_PACKET, type Receiver } from "./channel.js";
import { FrameReader, shortFrame, shortMark } from "./framing.js";

export interface WebTransportOptions {
  /**
   * Where the server's webtransport.Pinned is served, for a certificate without an authority.
   * It is fetched for each attempt, since a restarted server has new hashes.
   */
  hashesUrl?: string | URL;
}

/** Every QUIC path carries a datagram of this size. */
const MAX_DATAGRAM = 1150;
/** Datagrams past this many that wait for the congestion window are dropped. */
const MAX_WAITING_DATAGRAMS = 64;
/** Chromium drops datagrams that find its queue full, and the queue has one place by default. */
const INCOMING_DATAGRAMS = 256;
/** How long the server has to answer the goodbye, in milliseconds. */
const GOODBYE_WAIT = 500;

/** Dials a server of adapters/webtransport. Where there is no WebTransport, it fails at once. */
export function webTransport(url: string | URL, options: WebTransportOptions = {}): Dialer {
  return async (receiver, signal) => {
    if (!globalThis.WebTransport) throw new Error("there is no WebTransport here");
    const pinned = options.hashesUrl ? { serverCertificateHashes: await fetchHashes(options.hashesUrl, signal) } : {};
    signal.throwIfAborted();
    const session = new WebTransport(url, pinned);
    // A failure also comes out of `ready` or of a read, which report it.
    session.closed.catch(() => {});
    const abort = (): void => session.close();
    signal.addEventListener("abort", abort);
    try {
      await session.ready;
      return open(session, await session.createBidirectionalStream(), receiver);
    } catch (error) {
      session.close();
      throw error;
    } finally {
      signal.removeEventListener("abort", abort);
    }
  };
}

async function fetchHashes(url: string | URL, signal: AbortSignal): Promise<WebTransportHash[]> {
  const response = await fetch(url, { signal, cache: "no-store" });
  if (!response.ok) throw new Error(`fetching the certificate's hashes: status ${response.status}`);
  const hashes: number[][] = await response.json();
  return hashes.map((hash) => ({ algorithm: "sha-256", value: Uint8Array.from(hash) }));
}

function open(session: WebTransport, stream: WebTransportBidirectionalStream, receiver: Receiver): Channel {
  const fail = (cause: unknown): void => receiver.ended(cause);
  // The standard has replaced `writable` by `createWritable`, and browsers have one or the other.
  const datagrams: WebTransportDatagramDuplexStream & { createWritable?(): WritableStream } = session.datagrams;
  datagrams.incomingHighWaterMark = INCOMING_DATAGRAMS;
  const unreliable = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
  const reliable = stream.writable.getWriter();
  let backlog = 0;
  let closing = false;

  function write(frame: Uint8Array): void {
    if (backlog > MAX_BACKLOG) {
      fail(new Error("the WebTransport stream takes no more"));
      return;
    }
    backlog += frame.length;
    reliable.write(frame).then(() => {
      backlog -= frame.length;
    }, fail);
  }

  write(shortMark());
  readDatagrams(datagrams.readable, receiver).catch(fail);
  readFrames(stream.readable, receiver).catch((cause) => {
    fail(cause);
    session.close();
  });
  return {
    name: "webtransport",
    lanes: { reliable: RELIABLE_PACKET, unreliable: Math.min(datagrams.maxDatagramSize, MAX_DATAGRAM) },
    send(lane, packet) {
      if (lane === "reliable") write(shortFrame(packet));
      else if ((unreliable.desiredSize ?? 0) > -MAX_WAITING_DATAGRAMS) unreliable.write(packet.slice()).catch(fail);
    },
    close() {
      if (closing) return;
      closing = true;
      // Closing the session at once would discard what the server has not read.
      write(shortFrame(new Uint8Array(0)));
      setTimeout(() => session.close(), GOODBYE_WAIT);
    },
  };
}

async function readDatagrams(readable: ReadableStream<Uint8Array>, receiver: Receiver): Promise<void> {
  const reader = readable.getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read())
    receiver.packet(read.value, "unreliable");
}

/** It ends only by throwing the reason. */
async function readFrames(readable: ReadableStream<Uint8Array>, receiver: Receiver): Promise<never> {
  const reader = readable.getReader();
  const frames = new FrameReader();
  const visit = (packet: Uint8Array): void => {
    if (packet.length === 0) throw new Error("the server has closed the WebTransport session");
    receiver.packet(packet, "reliable");
  };
  for (let read = await reader.read(); !read.done; read = await reader.read()) frames.read(read.value, visit);
  throw new Error("the WebTransport stream has ended without a goodbye");
}
