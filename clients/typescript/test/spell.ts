export interface FieldKind {
  kind: string;
  optional: boolean;
}

/** Spells a field's value as the vectors do. Generated code gives null for a hidden field too. */
export function spell(field: FieldKind, value: unknown): string {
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
