// The client's side of TestNetconn, whose server echoes: netconn.js PORT.

import assert from "node:assert/strict";
import { createConnection } from "node:net";
import { Netconn } from "tickdelta";

const LINES = 200;
const line = (index: number): string => `player ${index % 7} walks to the north gate of the old town\n`;

const conn = await Netconn.create();
const socket = createConnection({ port: Number(process.argv[2]), host: "127.0.0.1", noDelay: true });
let echoes = 0;

conn.write(Buffer.from(line(0)));
socket.write(conn.output());
for await (const chunk of socket) {
  conn.read(chunk, (bytes, isPacket) => {
    assert.deepEqual([isPacket, Buffer.from(bytes).toString()], [false, line(echoes)]);
    echoes++;
    conn.write(Buffer.from(line(echoes)));
  });
  if (echoes === LINES) break;
  socket.write(conn.output());
}
assert.equal(echoes, LINES);
const plain = LINES * line(0).length;
assert.ok(
  Math.max(socket.bytesRead, socket.bytesWritten) < plain / 3,
  `${socket.bytesRead} and ${socket.bytesWritten} of ${plain}`,
);
