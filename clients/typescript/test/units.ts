import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import {
  type Channel,
  type Codec,
  connect,
  type Dialer,
  Endpoint,
  FrameReader,
  fallback,
  type Receiver,
  shortFrame,
  shortMark,
  webTransport,
} from "tickdelta";

const deaf: Receiver = { packet() {}, ended() {} };
const never = new AbortController().signal;
const hex = (text: string): Buffer => Buffer.from(text.replaceAll(" ", ""), "hex");
const refuse =
  (why: string): Dialer =>
  () =>
    Promise.reject(new Error(why));

class SilentChannel implements Channel {
  readonly name = "silent";
  readonly lanes = { reliable: 1200, unreliable: 0 };
  closed = false;
  send(): void {}
  close(): void {
    this.closed = true;
  }
}

test("frames of both forms come out whole, however the stream is cut", () => {
  const packets = [1, 127, 128, 20_000, 4097, 1, 0].map((size) => Buffer.alloc(size, size));
  const stream = Buffer.concat([hex("00000002 6869"), shortMark(), ...packets.map(shortFrame)]);
  for (const size of [1, 2, 3, 5, 130, stream.length]) {
    const reader = new FrameReader();
    const got: Buffer[] = [];
    for (let at = 0; at < stream.length; at += size) {
      reader.read(stream.subarray(at, at + size), (packet) => got.push(Buffer.from(packet)));
    }
    assert.deepEqual(got, [Buffer.from("hi"), ...packets]);
  }
});

test("a length that is too large or too long is refused", () => {
  const cases = {
    "00200001": "too-large",
    "fe000001 81808001": "too-large",
    "fe000001 8000": "malformed",
    "fe000001 80808080": "malformed",
  };
  for (const [bytes, code] of Object.entries(cases))
    assert.throws(() => new FrameReader().read(hex(bytes), () => {}), { code });
});

test("a dialer that hangs is overtaken, and its late channel is closed and unheard", async () => {
  const late = new SilentChannel();
  const second = new SilentChannel();
  let openLate = (): void => {};
  const slow: Dialer = (receiver) =>
    new Promise((resolve) => {
      openLate = () => {
        resolve(late);
        receiver.ended("late");
      };
    });
  const receiver = { ...deaf, ended: () => assert.fail("the loser was heard") };
  assert.equal(await fallback([slow, async () => second], 1)(receiver, never), second);
  openLate();
  await setImmediate();
  assert.deepEqual([late.closed, second.closed], [true, false]);
});

test("without WebTransport the next dialer starts at once", async () => {
  const channel = new SilentChannel();
  const hour = 3_600_000;
  assert.equal(await fallback([webTransport("https://127.0.0.1/"), async () => channel], hour)(deaf, never), channel);
});

test("connect names why each dialer has failed", async () => {
  await assert.rejects(connect({ dial: [refuse("one"), refuse("two")] }), { code: "unreachable", message: /one; two/ });
});

test("connect gives up on a silent server, or at a signal, and closes the channel", async () => {
  const silent = new SilentChannel();
  await assert.rejects(connect({ dial: async () => silent, limits: { silence: 2000 } }), {
    code: /unreachable|peer-gone/,
  });
  assert.ok(silent.closed);

  const abandoned = new SilentChannel();
  const controller = new AbortController();
  abandoned.send = () => controller.abort(new Error("enough"));
  await assert.rejects(connect({ dial: async () => abandoned, signal: controller.signal }), /enough/);
  assert.ok(abandoned.closed);
});

test("bad options are named", async () => {
  await assert.rejects(Endpoint.create({ codecs: ["zip" as Codec] }), { code: "config", message: /zip/ });
  await assert.rejects(Endpoint.create({ limits: { streams: -1 } }), { code: "config", message: /limits.streams/ });
  await assert.rejects(Endpoint.create({ limits: { memory: 1000 } }), { message: /memory/ });
  await assert.rejects(Endpoint.create({ schema: hex("ffff") }), { message: /schema/ });
  await assert.rejects(Endpoint.create({ streams: { 65536: {} } }), { code: "config", message: /65536/ });
  await assert.rejects(Endpoint.create({ streams: { 1: { tickRate: Number.NaN } } }), { message: /tickRate/ });
  await assert.rejects(Endpoint.create({ limits: { memory: 1 << 30, snapshot: 1 << 29 } }), { code: "config" });
});

test("the limits keep their order on the way into the module", async () => {
  await assert.rejects(Endpoint.create({ limits: { snapshot: 1000, incoming: 1001 } }), { message: /limits.incoming/ });
  const endpoint = await Endpoint.create({ limits: { silence: 2000 } });
  const stateAt = (now: number): string => {
    endpoint.nextPacket(now);
    return endpoint.state;
  };
  endpoint.attach({ reliable: 1200, unreliable: 1200 }, 0);
  endpoint.detach(0);
  assert.deepEqual([stateAt(1900), stateAt(2100)], ["detached", "ended"]);
});

test("a bad call is refused whole, and what was sent comes back after the end", async () => {
  const endpoint = await Endpoint.create();
  const bytes = Uint8Array.of(1, 2, 3);
  endpoint.send(1, bytes);
  assert.throws(() => endpoint.send(65537, bytes), { code: "config" });
  assert.throws(() => endpoint.sendInput(2, 0.5, bytes), { code: "config" });
  assert.throws(() => endpoint.sendInput(1, 0, bytes), { code: "delivery" });
  assert.throws(() => endpoint.sendInput(2, 0, new Uint8Array(513)), { code: "too-large" });
  assert.throws(() => endpoint.send(1, new Uint8Array(8 << 20)), { code: "too-large" });
  assert.throws(() => endpoint.sample(1, 0), { code: "config", message: /interpolate/ });
  assert.throws(() => endpoint.send(1, "text" as unknown as Uint8Array), TypeError);
  endpoint.close();
  assert.equal(endpoint.error?.code, "closed");
  assert.deepEqual(
    endpoint.undelivered().map((message) => message.bytes),
    [bytes],
  );
});
