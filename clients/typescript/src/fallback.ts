import type { Channel, Dialer, Receiver } from "./channel.js";

/** How long a dialer has to itself, in milliseconds. Where UDP is blocked, WebTransport fails only much later. */
const HEAD_START = 1000;

/**
 * Tries the dialers in order, and uses the first channel that opens. The next starts when the one before it
 * has failed, or has had its head start.
 */
export function fallback(dialers: readonly Dialer[], headStart = HEAD_START): Dialer {
  return (receiver, signal) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (dialers.length === 0) throw new Error("there is no dialer");
      const race = new AbortController();
      const failures: unknown[] = [];
      let started = 0;
      let winner: Receiver | undefined;
      let timer: ReturnType<typeof setTimeout> | undefined;

      function finish(): void {
        clearTimeout(timer);
        signal.removeEventListener("abort", abort);
        race.abort();
      }

      function abort(): void {
        finish();
        reject(signal.reason);
      }

      function opened(channel: Channel, own: Receiver): void {
        if (race.signal.aborted) {
          channel.close();
          return;
        }
        winner = own;
        finish();
        resolve(channel);
      }

      function failed(cause: unknown): void {
        if (race.signal.aborted) return;
        failures.push(cause);
        if (failures.length < dialers.length) {
          startNext();
          return;
        }
        finish();
        reject(new AggregateError(failures, failures.map(describe).join("; ")));
      }

      function startNext(): void {
        clearTimeout(timer);
        const dial = dialers[started++];
        if (!dial) return;
        const own: Receiver = {
          packet: (bytes, lane) => winner === own && receiver.packet(bytes, lane),
          ended: (cause) => winner === own && receiver.ended(cause),
        };
        timer = setTimeout(startNext, headStart);
        Promise.resolve()
          .then(() => dial(own, race.signal))
          .then((channel) => opened(channel, own), failed);
      }

      signal.addEventListener("abort", abort);
      startNext();
    });
}

export function describe(cause: unknown): string {
  return cause instanceof Error ? cause.message : String(cause);
}
