// @ts-check
import { connect } from "./client.js";

/** @type {(size: number) => Uint8Array} */
const pattern = (size) => Uint8Array.from({ length: size }, (_, i) => i % 251);
/** @type {(text: string) => Uint8Array} */
const bytesOf = (text) => new TextEncoder().encode(text);

/** @type {(sent: Uint8Array, got: Uint8Array | void) => void} */
function compare(sent, got) {
  if (!got || got.length !== sent.length || got.some((byte, i) => byte !== sent[i])) throw new Error(`${sent.length} bytes came back changed`);
}

/** @param {URLSearchParams} query */
export default async function (query) {
  const hashes = await (await fetch("/hashes")).json();
  const channel = await connect(`https://${query.get("server")}/play`, hashes);
  // Datagrams go first: the server must have the channel before the stream has carried a byte.
  for (const sent of [pattern(1), pattern(Number(query.get("datagram")))]) {
    const echo = channel.datagrams.read();
    await channel.sendUnreliable(sent);
    compare(sent, (await echo).value);
  }
  for (const sent of [pattern(1), pattern(40_000), bytesOf("short"), pattern(128), pattern(2 << 20)]) {
    await channel.send(sent);
    compare(sent, (await channel.messages.next()).value);
  }
  await channel.send(bytesOf("bye"));
  const { done } = await channel.messages.next();
  const { closeCode } = await channel.session.closed;

  const leaving = await connect(`https://${query.get("server")}/play`, hashes);
  await leaving.send(pattern(1));
  await leaving.messages.next();
  leaving.session.close();

  const foreign = await connect(`https://${query.get("foreign")}/play`, hashes).then(() => "taken", () => "refused");
  return `goodbye ${done}, closed with ${closeCode}, foreign ${foreign}`;
}
