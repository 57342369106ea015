// Loads what the Go tests have generated into the folder that SCHEMAS names.

import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Frame } from "tickdelta";

export interface FieldKind {
  kind: string;
  optional: boolean;
}

export interface Entity {
  entityId: bigint;
  entityGeneration: number;
}

export interface Tracker<Snapshot = object> {
  readonly snapshot: Snapshot;
  update(state: Uint8Array): void;
  interpolate(frame: Frame): void;
}

export interface Schema {
  canonicalBytes: Uint8Array;
  Tracker: new <Snapshot>(listeners?: object) => Tracker<Snapshot>;
  /** For each type, those of its fields. */
  kinds: FieldKind[][];
}

export async function loadGenerated(name: string): Promise<Schema> {
  const stem = join(process.env.SCHEMAS as string, name);
  const { Tracker } = await import(`${pathToFileURL(stem)}.mjs`);
  const { kinds, canonical } = JSON.parse(readFileSync(`${stem}.json`, "utf8"));
  return { Tracker, kinds, canonicalBytes: Buffer.from(canonical, "base64") };
}

/** Loads a schema file that lies beside a vector. */
export function loadSchema(vectorPath: string, file: string): Promise<Schema> {
  return loadGenerated(`${basename(dirname(vectorPath))}-${basename(file, ".toml")}`);
}
