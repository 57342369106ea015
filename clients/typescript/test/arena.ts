// The game of arena_test.go.

import { loadGenerated } from "./schemas.js";

export const WORLD = 1;

export interface Runner {
  distance: number;
  health: number;
}

export interface Arena {
  runner: Map<bigint, Runner>;
}

export const { canonicalBytes, Tracker } = await loadGenerated("arena");

/** The id is fixed, so that a recorded match can be played again. */
export const options = {
  streams: { [WORLD]: { schema: canonicalBytes, interpolate: true } },
  random: () => 7n,
};
