/** The codes, by their number in the C client. */
export const codes = [
  undefined,
  undefined,
  "config",
  "too-large",
  "too-many-streams",
  "memory",
  "queue-full",
  "delivery",
  "malformed",
  "checksum",
  "format",
  "not-tickdelta",
  "peer-restarted",
  "closed",
  "peer-closed",
  "peer-gone",
  "incompatible",
  "stalled",
  "misbehaving",
  "session-refused",
  "server-full",
] as const;

export type ErrorCode = NonNullable<(typeof codes)[number]> | "unreachable";

export class TickdeltaError extends Error {
  override readonly name = "TickdeltaError";
  readonly code: ErrorCode;
  /** For "peer-closed", what the server gave to CloseWith. It is the peer's text, so never show it as HTML. */
  readonly reason: string;

  constructor(code: ErrorCode, detail: string, options: { reason?: string; cause?: unknown } = {}) {
    super(`tickdelta: ${code}${detail && `: ${detail}`}`, options);
    this.code = code;
    this.reason = options.reason ?? "";
  }
}

/** Returns value if it is a whole number from 0 to max. WebAssembly would wrap any other without a word. */
export function whole(name: string, value: number, max: number): number {
  if (Number.isInteger(value) && value >= 0 && value <= max) return value;
  throw new TickdeltaError("config", `${name} is ${value}, want a whole number from 0 to ${max}`);
}
