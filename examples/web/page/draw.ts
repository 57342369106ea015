import type { Gem, Ship, Snapshot } from "./schema.js";

const GEM_COLOUR = "#c58bff";
/** How long a ring spreads from a gem that was taken, in milliseconds. */
const RING_TIME = 500;
const RING_RADIUS = 40;

const shipShape = new Path2D("M 18 0 L -12 11 L -6 0 L -12 -11 Z");
const gemShape = new Path2D("M 0 -8 L 6 0 L 0 8 L -6 0 Z");
const rings: { x: number; y: number; start: number }[] = [];

export function sparkle(gem: Gem): void {
  rings.push({ x: gem.x, y: gem.y, start: performance.now() });
}

export function draw(canvas: HTMLCanvasElement, world: Snapshot, ownShip: bigint | undefined): void {
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.clearRect(0, 0, canvas.width, canvas.height);
  drawRings(context, performance.now());
  for (const gem of world.gem.values()) fill(context, gemShape, GEM_COLOUR, gem.x, gem.y, 0);
  for (const ship of world.ship.values()) drawShip(context, ship, ship.entityId === ownShip);
}

function drawRings(context: CanvasRenderingContext2D, now: number): void {
  while (rings[0] && now - rings[0].start > RING_TIME) rings.shift();
  context.strokeStyle = GEM_COLOUR;
  context.lineWidth = 3;
  for (const { x, y, start } of rings) {
    const age = (now - start) / RING_TIME;
    context.globalAlpha = 1 - age;
    context.beginPath();
    context.arc(x, y, age * RING_RADIUS, 0, 2 * Math.PI);
    context.stroke();
  }
  context.globalAlpha = 1;
}

function drawShip(context: CanvasRenderingContext2D, ship: Ship, own: boolean): void {
  const othersColour = ship.human ? "#ffffff" : "#6f9fe8";
  fill(context, shipShape, own ? "#ffd84d" : othersColour, ship.x, ship.y, ship.heading);
  if (!ship.human) return;
  context.font = "22px system-ui, sans-serif";
  context.textAlign = "center";
  context.fillText(String(ship.score), ship.x, ship.y - 26);
}

function fill(
  context: CanvasRenderingContext2D,
  shape: Path2D,
  colour: string,
  x: number,
  y: number,
  angle: number,
): void {
  context.fillStyle = colour;
  context.translate(x, y);
  context.rotate(angle);
  context.fill(shape);
  context.resetTransform();
}
