import { isDeepStrictEqual } from "node:util";
import type { Entity, FieldKind, Schema, Tracker } from "./schemas.js";

/** Returns a tracker that prints its events as the vectors spell them. */
export function spellChanges(schema: Schema, print: (line: string) => void): Tracker {
  const listeners = Object.keys(new schema.Tracker<object>().snapshot).map((name, type) => {
    const report = (kind: string, entity: Entity, fields: string[]): void =>
      print([kind, type, entity.entityId, entity.entityGeneration, ...fields].join(" "));
    const kinds = schema.kinds[type] as FieldKind[];
    const listener = {
      created: (entity: Entity) => report("created", entity, spellFields(kinds, entity)),
      changed: (entity: Entity, before: Entity) => report("changed", entity, spellFields(kinds, entity, before)),
      removed: (entity: Entity) => report("removed", entity, []),
    };
    return [name, listener];
  });
  return new schema.Tracker(Object.fromEntries(listeners));
}

/** Spells all fields, or those that differ from before. An entity's id and generation come before its fields. */
function spellFields(kinds: FieldKind[], entity: Entity, before?: Entity): string[] {
  const values = Object.values(entity).slice(2);
  const oldValues = before && Object.values(before).slice(2);
  return kinds.flatMap((kind, index) =>
    oldValues && isDeepStrictEqual(values[index], oldValues[index]) ? [] : [`${index}=${spell(kind, values[index])}`],
  );
}

/** Spells a field's value as the vectors do. Generated code gives null for a hidden field too. */
function spell(field: FieldKind, value: unknown): string {
  if (value === null) return field.optional ? "null" : "hidden";
  return spellEach(field.kind, value).join(",");
}

function spellEach(kind: string, value: unknown): string[] {
  if (Array.isArray(value)) {
    if (kind !== "quaternion" || typeof value[0] !== "number") return value.flatMap((item) => spellEach(kind, item));
    return [value.map((component) => Math.trunc(Math.fround(component) * 10_000)).join("/")];
  }
  if (kind === "bool" || kind === "int" || kind === "uint") return [String(value)];
  if (kind === "string" || kind === "bytes") return [`x${Buffer.from(value as Uint8Array).toString("hex")}`];
  if (Number.isNaN(value)) return ["nan"];
  return [(new BigUint64Array(Float64Array.of(value as number).buffer)[0] as bigint).toString(16)];
}
