// The client's side of TestASessionOutlivesCutsByTheServer: session.js PORT COUNT.

import assert from "node:assert/strict";
import { connect } from "tickdelta";
import { tcp } from "./sockets.js";

const [port = 0, count = 0] = process.argv.slice(2).map(Number);
const states: string[] = [];
let echoes = 0;

const client = await connect({
  dial: tcp(port),
  session: true,
  onState: (state) => states.push(state),
  onError: (error) => assert.fail(error),
  onMessage({ bytes }, client) {
    assert.equal(Buffer.from(bytes).toString(), `line ${echoes}`);
    echoes++;
    client.send(1, Buffer.from(`line ${echoes}`));
  },
});
client.send(1, Buffer.from("line 0"));

const end = await client.ended;
assert.deepEqual([end.code, end.reason, echoes], ["peer-closed", "game over ✓", count]);
assert.deepEqual(states.slice(0, 5), ["connected", "reconnecting", "connected", "reconnecting", "connected"]);
assert.equal(states.at(-1), "ended");
assert.throws(() => client.send(1, new Uint8Array(1)), { code: "peer-closed" });
