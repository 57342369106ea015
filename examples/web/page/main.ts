import { type Client, connect, type Dialer, fallback, webSocket, webTransport } from "tickdelta";
import { BadNetwork } from "./bad-network.js";
import { Chart } from "./chart.js";
import { draw, sparkle } from "./draw.js";
import { canonicalBytes, Tracker } from "./schema.js";

// These are as in server.go and world.go.
const WORLD = 1;
const WELCOME = 2;
const INPUT = 3;
const TICK_RATE = 30;

const element = <T extends HTMLElement>(id: string): T => document.getElementById(id) as T;
const canvas = element<HTMLCanvasElement>("world");
const controls = element<HTMLFormElement>("network");
const network = new BadNetwork();
let ownShip: bigint | undefined;

// The tracker is given the frames that are drawn, so its events come in time with the picture.
const world = new Tracker({
  gem: { removed: sparkle },
  ship: {
    created: countShips,
    removed: countShips,
    changed(ship, before) {
      if (ship.entityId === ownShip && ship.score !== before.score) show("score", String(ship.score));
    },
  },
});

function show(id: string, text: string): void {
  element(id).textContent = text;
}

function countShips(): void {
  show("ships", String(world.snapshot.ship.size));
}

/** Dials what the menu says now, so that a session can come back on another transport. */
const dialChosen: Dialer = (receiver, signal) => {
  const quic = webTransport(`https://${location.host}/play`, { hashesUrl: "/hashes" });
  const socket = webSocket(`ws://${location.host}/play`);
  const choices: Record<string, Dialer> = { webtransport: quic, websocket: socket };
  return (choices[controls.transport.value] ?? fallback([quic, socket]))(receiver, signal);
};

function join(): Promise<Client> {
  return connect({
    dial: network.around(dialChosen),
    session: true,
    streams: { [WORLD]: { schema: canonicalBytes, interpolate: true, tickRate: TICK_RATE } },
    onMessage({ stream, bytes }) {
      if (stream !== WELCOME) return;
      ownShip = new DataView(bytes.buffer, bytes.byteOffset, bytes.length).getBigUint64(0);
      show("ship", String(ownShip));
    },
    onState: (state, client) => show("status", state === "connected" ? `connected over ${client.transport}` : state),
  });
}

function animate(client: Client, now: number): void {
  if (client.state === "ended") return;
  requestAnimationFrame((next) => animate(client, next));
  const frame = client.sample(WORLD, now);
  if (!frame) return;
  world.interpolate(frame);
  draw(canvas, world.snapshot, ownShip);
  show("tick", String(frame.earlierTick));
  show("drawing-delay", `${frame.delay.toFixed(0)} ms`);
}

/** Sends where the pointer is, once in each tick in which it has moved. */
function steer(client: Client): void {
  let goal: DataView | undefined;
  canvas.onpointermove = (event) => {
    const scale = canvas.width / canvas.clientWidth;
    goal = new DataView(new ArrayBuffer(4));
    goal.setUint16(0, Math.max(event.offsetX * scale, 0));
    goal.setUint16(2, Math.max(event.offsetY * scale, 0));
  };
  const timer = setInterval(() => {
    if (!goal || client.state !== "connected") return;
    client.sendInput(INPUT, Math.floor(client.serverTick(WORLD) ?? 0), new Uint8Array(goal.buffer));
    goal = undefined;
  }, 1000 / TICK_RATE);
  client.ended.then(() => clearInterval(timer));
}

async function measure(client: Client): Promise<void> {
  const chart = new Chart(element("chart"));
  const read = async () => {
    const deflated = await fetch("/deflated")
      .then((response) => response.json())
      .catch(() => Number.NaN);
    return { ...client.stats(), deflated, carried: network.bytes, seconds: performance.now() / 1000 };
  };
  for (let last = await read(); client.state !== "ended"; ) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const now = await read();
    const rates = {
      deflate: (now.deflated - last.deflated) / (now.seconds - last.seconds),
      tickdelta: (now.carried - last.carried) / (now.seconds - last.seconds),
    };
    if (rates.deflate >= 0) {
      chart.add(rates);
      show("deflate", rates.deflate.toFixed(0));
      show("tickdelta", rates.tickdelta.toFixed(0));
    }
    show("round-trip", `${client.roundTrip.toFixed(0)} ms`);
    show("starved", `${now.starved - last.starved} of ${now.frames - last.frames}`);
    last = now;
  }
}

function applyControls(): void {
  for (const name of ["loss", "delay", "jitter"]) controls[`${name}Shown`].value = controls[name].value;
  network.loss = controls.loss.valueAsNumber / 100;
  network.delay = controls.delay.valueAsNumber;
  network.jitter = controls.jitter.valueAsNumber;
}

controls.transport.value = new URLSearchParams(location.search).get("transport") ?? "any";
controls.transport.onchange = () => network.cut();
controls.oninput = applyControls;
element("cut").onclick = () => network.cut();
applyControls();

try {
  const client = await join();
  requestAnimationFrame((now) => animate(client, now));
  steer(client);
  measure(client);
  throw await client.ended;
} catch (error) {
  show("status", `${error instanceof Error ? error.message : error}. Reload to join again.`);
}
