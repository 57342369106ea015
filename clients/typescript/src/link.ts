import type { Channel, Dialer } from "./channel.js";

// These are in milliseconds, and as in the Go client of a session.
const ATTEMPT = 5000;
const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 1000;
const STEADY_AFTER = 5000;

export interface LinkEvents {
  opened(channel: Channel): void;
  packet(bytes: Uint8Array): void;
  /** An attempt has failed, or the channel has ended. */
  lost(cause: unknown): void;
}

/** Holds at most one channel, or one attempt to open one. What it has dropped is never heard of again. */
export class Link {
  readonly #dial: Dialer;
  readonly #events: LinkEvents;
  #channel: Channel | undefined;
  #attempt: AbortController | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #pause = 0;

  constructor(dial: Dialer, events: LinkEvents) {
    this.#dial = dial;
    this.#events = events;
  }

  get channel(): Channel | undefined {
    return this.#channel;
  }

  /** Drops what there is and dials: at once the first time, and then after pauses that grow until a channel lasts. */
  dial(): void {
    this.drop();
    // The jitter spreads out the players of a server that has come back.
    this.#timer = setTimeout(() => this.#open(), this.#pause * (0.5 + Math.random() / 2));
    this.#pause = Math.min(Math.max(2 * this.#pause, FIRST_PAUSE), LONGEST_PAUSE);
  }

  /** Says that the server has been heard on this channel. If the channel then lasts, its break is no reason to pause. */
  proven(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#pause = 0;
    }, STEADY_AFTER);
  }

  drop(): void {
    clearTimeout(this.#timer);
    this.#attempt?.abort();
    this.#attempt = undefined;
    this.#channel?.close();
    this.#channel = undefined;
  }

  async #open(): Promise<void> {
    const attempt = new AbortController();
    const { signal } = attempt;
    const lost = (cause: unknown): void => {
      if (signal.aborted) return;
      this.drop();
      this.#events.lost(cause);
    };
    const packet = (bytes: Uint8Array): void => {
      if (!signal.aborted && this.#channel) this.#events.packet(bytes);
    };
    this.#attempt = attempt;
    this.#timer = setTimeout(() => lost(new Error(`no channel has opened in ${ATTEMPT} ms`)), ATTEMPT);
    try {
      const channel = await this.#dial({ packet, ended: lost }, signal);
      if (signal.aborted) {
        channel.close();
        return;
      }
      clearTimeout(this.#timer);
      this.#channel = channel;
      this.#events.opened(channel);
    } catch (cause) {
      lost(cause);
    }
  }
}
