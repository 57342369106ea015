import { type Dialer, MAX_BACKLOG, RELIABLE_PACKET } from "./channel.js";

export interface WebSocketOptions {
  /** The class to use where there is no global one, such as that of the package `ws` on Node 20. */
  WebSocket?: new (
    url: string,
  ) => unknown;
}

/** Dials a server of adapters/websocket. */
export function webSocket(url: string | URL, options: WebSocketOptions = {}): Dialer {
  return (receiver, signal) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const Socket = options.WebSocket ?? globalThis.WebSocket;
      if (!Socket) throw new Error("there is no WebSocket here: use Node 22, or pass a class to webSocket");
      const socket = new Socket(String(url)) as WebSocket;
      socket.binaryType = "arraybuffer";

      // The URL stays out of errors, since it may hold a token.
      let fail: (cause: unknown) => void = reject;
      const abort = (): void => {
        reject(signal.reason);
        socket.close();
      };
      signal.addEventListener("abort", abort);
      socket.onerror = () => fail(new Error("the WebSocket has failed"));
      socket.onclose = (event) => fail(new Error(`the WebSocket has closed with status ${event.code}`));
      socket.onmessage = ({ data }) => {
        receiver.packet(typeof data === "string" ? new TextEncoder().encode(data) : new Uint8Array(data), "reliable");
      };
      socket.onopen = () => {
        signal.removeEventListener("abort", abort);
        fail = (cause) => receiver.ended(cause);
        resolve({
          name: "websocket",
          lanes: { reliable: RELIABLE_PACKET, unreliable: 0 },
          send(_lane, packet) {
            if (socket.bufferedAmount > MAX_BACKLOG) fail(new Error("the WebSocket takes no more"));
            // A standard WebSocket copies the bytes at once. That of the package ws may read them later.
            else if (socket.readyState === socket.OPEN) socket.send(options.WebSocket ? packet.slice() : packet);
          },
          close: () => socket.close(1000),
        });
      };
    });
}
