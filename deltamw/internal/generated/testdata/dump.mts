// Prints the values of each snapshot, which it reads as a line of hex.
import { readFileSync } from "node:fs";
import { readSnapshot, type Snapshot } from "./game.mjs";

// A number may be an integer or a float, so it is printed as both.
function dump(value: unknown): string[] {
  if (typeof value === "number") return [`${value}/${new BigUint64Array(Float64Array.of(value).buffer)[0]}`];
  if (typeof value === "string") return [`x${Buffer.from(value).toString("hex")}`];
  if (value instanceof Date) return [`${Math.floor(value.getTime() / 1000)}+${value.getUTCMilliseconds() * 1e6}`];
  if (value instanceof Map) return [...dump([...value]), `entries:${value.size}`];
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(dump);
  return [`${value}`];
}

function dumpSnapshot(hex: string): string {
  let snapshot: Snapshot;
  try {
    snapshot = readSnapshot(Buffer.from(hex, "hex"));
  } catch (error) {
    if (String(error).includes("malformed snapshot")) return "malformed";
    throw error;
  }
  const types: Map<bigint, unknown>[] = Object.values(snapshot);
  return types.flatMap((entities, type) => [...entities.values()].flatMap((entity) => dump([type, entity]))).join(" ");
}

console.log(readFileSync(0, "utf8").split("\n").slice(0, -1).map(dumpSnapshot).join("\n"));
