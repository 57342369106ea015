import { readFileSync } from "node:fs";
import { canonicalBytes, interpolatePlayer, type Player, readSnapshot, schemaHash, Tracker } from "./game.mjs";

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
check(interpolatePlayer(first, second, 0.25, half) === half && Number(half.position[0]) === -5, "reuse");

const spell = (player: Player | undefined): string =>
  JSON.stringify(player, (_, value) => (value instanceof Map ? [...value] : typeof value === "bigint" ? `${value}` : value));
const [earlier, later, nothing] = lines.map((hex) => Buffer.from(hex, "hex")) as [Uint8Array, Uint8Array, Uint8Array];
const events: string[] = [];
const heard = (): string => events.splice(0).join();
const tracker = new Tracker({
  player: {
    created: (player) => events.push(`created ${player.hitPoints}`),
    changed: (player, before) => events.push(`changed ${before.hitPoints} ${player.hitPoints}`),
    removed: (player) => events.push(`removed ${player.hitPoints}`),
  },
});
tracker.update(earlier);
const shown = tracker.snapshot.player.get(id);
check(heard() === "created -10" && spell(shown) === spell(first), "a tracker's creation");
tracker.interpolate({ earlier, later, t: 0.5 });
check(heard() === "" && spell(shown) === spell(interpolatePlayer(first, second, 0.5)), "a tracker's blend");
// Each round reads into objects that held the other state, or the same one.
for (const state of [later, earlier, later, later, earlier, earlier, later]) {
  tracker.update(state);
  check(spell(shown) === spell(state === later ? second : first), "a tracker's values");
}
check(heard() === "changed -10 11,changed 11 -10,changed -10 11,changed 11 -10,changed -10 11", "a tracker's changes");
tracker.update(nothing);
check(heard() === "removed 11" && tracker.snapshot.player.size === 0, "a tracker's removal");

function throws(call: () => void, message: string): boolean {
  try {
    call();
  } catch (error) {
    return String(error).includes(message);
  }
  return false;
}

const nested: Tracker = new Tracker({ player: { created: () => nested.update(later) } });
check(throws(() => nested.update(earlier), "a listener may not"), "an update from a listener");
check(spell(nested.snapshot.player.get(id)) === spell(first), "the values after a listener has thrown");
console.log(`${schemaHash.toString(16)} ${Buffer.from(canonicalBytes).toString("hex")}`);
