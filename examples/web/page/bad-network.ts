import type { Dialer, Lane, Receiver } from "tickdelta";

/** What a sender needs to notice a loss, in milliseconds, besides a round trip. */
const LOSS_DETECTION = 40;

/** One direction of a channel. What it delays stays in order. */
class Direction {
  readonly #network: BadNetwork;
  #queue = Promise.resolve();
  #waiting = 0;

  constructor(network: BadNetwork) {
    this.#network = network;
  }

  /** A reliable lane loses nothing: it sends again, and all that follows waits. */
  carry(lane: Lane, bytes: Uint8Array, deliver: (bytes: Uint8Array<ArrayBuffer>) => void): void {
    const { loss, delay, jitter } = this.#network;
    this.#network.bytes += bytes.length;
    const lost = Math.random() < loss;
    if (lost && lane === "unreliable") return;
    const wait = delay + Math.random() * jitter + (lost ? 2 * delay + LOSS_DETECTION : 0);
    if (wait === 0 && this.#waiting === 0) {
      deliver(bytes.slice());
      return;
    }
    const due = new Promise((resolve) => setTimeout(resolve, wait));
    const copy = bytes.slice();
    this.#waiting++;
    this.#queue = Promise.all([this.#queue, due]).then(() => {
      this.#waiting--;
      deliver(copy);
    });
  }
}

/** Stands between the client and its real channel, for the page's controls. A game has no use for it. */
export class BadNetwork {
  /** The share of packets lost in each direction. */
  loss = 0;
  /** These are in milliseconds. */
  delay = 0;
  jitter = 0;
  /** What both ends have sent, lost or not. */
  bytes = 0;
  #receiver: Receiver | undefined;

  /** Ends the channel in use. */
  cut(): void {
    this.#receiver?.ended(new Error("the connection is cut"));
  }

  around(dial: Dialer): Dialer {
    return async (receiver, signal) => {
      const up = new Direction(this);
      const down = new Direction(this);
      const channel = await dial(
        {
          packet: (bytes, lane) => down.carry(lane, bytes, (late) => receiver.packet(late, lane)),
          ended: (cause) => receiver.ended(cause),
        },
        signal,
      );
      this.#receiver = receiver;
      return {
        ...channel,
        send: (lane, bytes) => up.carry(lane, bytes, (late) => channel.send(lane, late)),
      };
    };
  }
}
