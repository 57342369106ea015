// @ts-check

/** @type {(socket: WebSocket, event: string) => Promise<any>} */
const next = (socket, event) => new Promise((resolve) => socket.addEventListener(event, resolve, { once: true }));

/** @type {(url: string) => Promise<WebSocket>} */
async function open(url) {
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  await next(socket, "open");
  return socket;
}

/** @param {URLSearchParams} query */
export default async function (query) {
  const socket = await open(`ws://${location.host}/play`);
  for (const size of [1, 126, 40_000, 2 << 20]) {
    const sent = Uint8Array.from({ length: size }, (_, i) => i % 251);
    socket.send(sent);
    const got = new Uint8Array((await next(socket, "message")).data);
    if (got.length !== size || got.some((byte, i) => byte !== sent[i])) throw new Error(`${size} bytes came back changed`);
  }
  socket.send("bye");
  const closed = await next(socket, "close");

  const leaving = await open(`ws://${location.host}/play`);
  leaving.close();
  await next(leaving, "close");

  const foreign = await next(new WebSocket(`ws://${query.get("foreign")}`), "close");
  return `closed with ${closed.code}, foreign ${foreign.code}`;
}
