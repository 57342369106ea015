// The client's side of TestRecordingsAtTenPercentLoss: match.js PORT HASHES SCHEMA.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { connect } from "tickdelta";
import { udp } from "./sockets.js";

const WORLD = 1;
const INPUTS = 2;
const RESULT = 3;

const [port, hashFile = "", schemaFile = ""] = process.argv.slice(2);
const hashes = readFileSync(hashFile, "utf8").split(" ");
let received = 0;

const client = await connect({
  dial: udp(Number(port)),
  limits: { silence: 60_000 },
  streams: { [WORLD]: { schema: readFileSync(schemaFile) } },
  onError: (error) => assert.fail(error),
  onMessage({ stream, tick, bytes }, client) {
    if (stream === RESULT) {
      client.close();
      return;
    }
    assert.equal(createHash("sha256").update(bytes).digest("hex"), hashes[tick]);
    client.sendInput(INPUTS, received, Buffer.from(`input ${received}`));
    received++;
    if (tick === hashes.length - 1) client.send(RESULT, Buffer.from(String(received)));
  },
});
assert.equal((await client.ended).code, "closed");
assert.ok(client.roundTrip > 0);
assert.equal(client.stats().wireVersion, 2);
