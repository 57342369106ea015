// Does with the npm package what clients/c/examples/tcp.c does: node game.mjs HOST PORT.

import { once } from "node:events";
import { createConnection } from "node:net";
import { connect, FrameReader, shortFrame, shortMark } from "tickdelta";

/** @type {import("tickdelta").Dialer} */
async function dial(receiver) {
  const socket = createConnection({ host: process.argv[2], port: Number(process.argv[3]) });
  await once(socket, "connect");
  const frames = new FrameReader();
  socket.on("data", (chunk) => frames.read(chunk, (packet) => packet.length > 0 && receiver.packet(packet, "reliable")));
  socket.on("error", receiver.ended);
  socket.write(shortMark());
  return {
    name: "tcp",
    lanes: { reliable: 16384, unreliable: 0 },
    send: (_lane, packet) => socket.write(shortFrame(packet)),
    close: () => socket.end(),
  };
}

const client = await connect({
  dial,
  onMessage({ stream, tick, bytes }, client) {
    console.log(`stream ${stream}, tick ${tick}: ${bytes.length} bytes`);
    client.sendInput(2, tick, Buffer.from("north"));
  },
});
const end = await client.ended;
if (end.code !== "peer-closed") throw end;
