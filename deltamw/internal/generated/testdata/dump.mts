// Prints the values of each snapshot, which it reads as a line of hex.
import { readFileSync } from "node:fs";
import { readSnapshot, type Snapshot, Tracker } from "./game.mjs";

// A number may be an integer or a float, so it is printed as both.
function dump(value: unknown): string[] {
  if (typeof value === "number") return [`${value}/${new BigUint64Array(Float64Array.of(value).buffer)[0]}`];
  if (typeof value === "string") return [`x${Buffer.from(value).toString("hex")}`];
  if (value instanceof Date) return [`${Math.floor(value.getTime() / 1000)}+${value.getUTCMilliseconds() * 1e6}`];
  if (value instanceof Map) return [...dump([...value]), `entries:${value.size}`];
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(dump);
  return [`${value}`];
}

function dumpEntities(snapshot: Snapshot): string {
  const types: Map<bigint, unknown>[] = Object.values(snapshot);
  const inOrder = (entities: Map<bigint, unknown>) => [...entities].sort(([a], [b]) => (a < b ? -1 : 1));
  return types.flatMap((entities, type) => inOrder(entities).flatMap(([, entity]) => dump([type, entity]))).join(" ");
}

function dumpOrRefuse(read: () => Snapshot): string {
  try {
    return dumpEntities(read());
  } catch (error) {
    if (String(error).includes("malformed snapshot")) return "malformed";
    throw error;
  }
}

// An engine may change the bits of a NaN whenever it is copied.
const same = (a: string, b: string): boolean => a.replace(/NaN\/\d+/g, "NaN") === b.replace(/NaN\/\d+/g, "NaN");

// One tracker follows all the lines, and must agree with a fresh read of the last good one.
const tracker = new Tracker();
let lastGood = "";

function dumpSnapshot(hex: string): string {
  const state = Buffer.from(hex, "hex");
  const fresh = dumpOrRefuse(() => readSnapshot(state));
  const tracked = dumpOrRefuse(() => {
    tracker.update(state);
    return tracker.snapshot;
  });
  if (fresh !== "malformed") lastGood = fresh;
  if (!same(tracked, fresh) || !same(dumpEntities(tracker.snapshot), lastGood)) throw new Error(`the tracker differs at ${hex}`);
  return fresh;
}

console.log(readFileSync(0, "utf8").split("\n").slice(0, -1).map(dumpSnapshot).join("\n"));
