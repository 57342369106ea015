import { readFileSync } from "node:fs";
import { canonicalBytes, interpolatePlayer, readSnapshot, schemaHash } from "./game.mjs";

function check(holds: boolean, what: string): asserts holds {
  if (!holds) throw new Error(`wrong: ${what}`);
}

function near(got: number | undefined, want: number): boolean {
  return got !== undefined && Math.abs(got - want) < 1e-3;
}

const id = 2n ** 64n - 2n;
const lines = readFileSync(0, "utf8").split("\n");
const [first, second] = lines.map((hex) => readSnapshot(Buffer.from(hex, "hex")).player.get(id));
check(first !== undefined && second !== undefined, "the id");
check(first.entityId === id && first.entityGeneration === 7 && first.gold === id + 1n, "the key");
check(first.name === "\ufeffZoë 🎲" && first.position[0] === -10 && first.yaw === 337.5 && first.hitPoints === -10, "plain values");
check(first.aim === 3 && second.aim === null && first.held?.item === "axe" && first.bag[1]?.weight === 4, "nested values");
check(first.scores.get("🎲") === 6 && first.scores.get("\uff21") === -1 && first.visited.has(200), "maps");
check(first.joined.toISOString() === "2001-02-03T04:05:06.007Z", "the time");
check(second.joined.toISOString() === "0001-01-01T00:00:00.000Z" && first.reload === 1500, "the zero time and the duration");

const half = interpolatePlayer(first, second, 0.5);
check(half.position[0] === 0 && half.position[1] === 0.75 && half.held?.weight === 3, "linear blends");
check(half.yaw === 360 && half.heading === -10, "angles");
check(near(half.rotation[2], Math.SQRT1_2) && near(half.rotation[3], Math.SQRT1_2) && near(half.exact[2], 0.3162), "rotations");
check(half.hitPoints === 1 && half.gold === id - 4n, "integers");
check(half.frame === 1 && half.aim === 3 && half.held.item === "axe" && half.bag[0]?.weight === 1 && half.entityId === id, "what is kept");
check(interpolatePlayer(second, first, 0.5).aim === null && interpolatePlayer(first, second, 2).hitPoints === 11, "the edges");
console.log(`${schemaHash.toString(16)} ${Buffer.from(canonicalBytes).toString("hex")}`);
