// Dialers for Node's own sockets, which reach the Go adapters udp and stream on loopback.

import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createConnection } from "node:net";
import { type Dialer, FrameReader, shortFrame, shortMark } from "tickdelta";

/** Bare UDP passes for a reliable lane too, so that `send` must make up for loss by itself. */
export function udp(port: number): Dialer {
  return async (receiver) => {
    const socket = createSocket("udp4");
    socket.on("message", (bytes) => receiver.packet(bytes, "unreliable"));
    socket.on("error", receiver.ended);
    socket.connect(port, "127.0.0.1");
    await once(socket, "connect");
    return {
      name: "udp",
      lanes: { reliable: 1200, unreliable: 1200 },
      send: (_lane, packet) => socket.send(packet.slice()),
      close: () => socket.unref(),
    };
  };
}

export function tcp(port: number): Dialer {
  return async (receiver) => {
    const socket = createConnection({ port, host: "127.0.0.1", noDelay: true });
    await once(socket, "connect");
    const frames = new FrameReader();
    const visit = (packet: Uint8Array): void => {
      if (packet.length > 0) receiver.packet(packet, "reliable");
      else socket.end();
    };
    socket.on("data", (chunk) => {
      try {
        frames.read(chunk, visit);
      } catch (error) {
        socket.destroy(error as Error);
      }
    });
    socket.on("error", receiver.ended);
    socket.on("close", receiver.ended);
    socket.write(shortMark());
    return {
      name: "tcp",
      lanes: { reliable: 16384, unreliable: 0 },
      send: (_lane, packet) => socket.write(shortFrame(packet)),
      close: () => socket.end(),
    };
  };
}
