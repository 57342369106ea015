import type { Frame } from "tickdelta";
import { interpolateShip, readSnapshot, type Ship } from "./schema.js";

const shipShape = new Path2D("M 18 0 L -12 11 L -6 0 L -12 -11 Z");
const gemShape = new Path2D("M 0 -8 L 6 0 L 0 8 L -6 0 Z");

/** Draws the world at a moment between two snapshots. */
export function draw(canvas: HTMLCanvasElement, frame: Frame, ownShip: bigint | undefined): void {
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  const earlier = readSnapshot(frame.earlier);
  const later = readSnapshot(frame.later);
  context.clearRect(0, 0, canvas.width, canvas.height);

  for (const gem of earlier.gem.values()) fill(context, gemShape, "#c58bff", gem.x, gem.y, 0);
  for (const [id, from] of earlier.ship) {
    const ship = interpolateShip(from, later.ship.get(id) ?? from, frame.t);
    drawShip(context, ship, id === ownShip);
  }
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
