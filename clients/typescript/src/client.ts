import type { Channel, Dialer } from "./channel.js";
import { Endpoint } from "./endpoint.js";
import { TickdeltaError } from "./errors.js";
import { describe, fallback } from "./fallback.js";
import { Link } from "./link.js";
import type { ConnectionOptions, Frame, Message, Stats } from "./types.js";

export type ClientState = "connecting" | "connected" | "reconnecting" | "ended";

export interface ClientOptions extends ConnectionOptions {
  /** How to reach the server. Several are tried in order, as by `fallback`. */
  dial: Dialer | readonly Dialer[];
  /** Gets each message, perhaps before `connect` has returned. The message is lent until this returns. */
  onMessage?(message: Message, client: Client): void;
  onState?(state: ClientState, client: Client): void;
  /** Hears of what the connection survives: a refused message of the server, or "peer-restarted". */
  onError?(error: TickdeltaError, client: Client): void;
  /** Gives up connecting. Once `connect` has returned, it has no effect. */
  signal?: AbortSignal;
}

/** How long the server has for its first answer, in milliseconds, unless `limits.silence` says. */
const FIRST_ANSWER = 10_000;
/** A timer that is set for longer than this fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Dials the server, and returns once it has answered. It rejects with a TickdeltaError, or the signal's reason. */
export async function connect(options: ClientOptions): Promise<Client> {
  const endpoint = await Endpoint.create({ ...options, shortFrames: true });
  const { signal } = options;
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      reject(signal?.reason);
      client.close();
    };
    const client: Client = new Client(endpoint, options, (failure) => {
      signal?.removeEventListener("abort", abort);
      if (failure) reject(failure);
      else resolve(client);
    });
    signal?.addEventListener("abort", abort);
  });
}

/** Runs a game's callback. What it throws is reported as uncaught, and leaves the connection sound. */
function notify<T>(callback: ((value: T, client: Client) => void) | undefined, value: T, client: Client): void {
  try {
    callback?.(value, client);
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}

/** A connection that runs by itself. With `session`, it dials again after a break. */
export class Client {
  /** Gives what ended the connection, which is "closed" after `close`. It never rejects. */
  readonly ended: Promise<TickdeltaError>;
  readonly #endpoint: Endpoint;
  readonly #options: ClientOptions;
  readonly #link: Link;
  readonly #settle: (failure?: TickdeltaError) => void;
  readonly #firstAnswer: ReturnType<typeof setTimeout>;
  #resolveEnded: (error: TickdeltaError) => void = () => {};
  #error: TickdeltaError | undefined;
  #state: ClientState = "connecting";
  #timer: ReturnType<typeof setTimeout> | undefined;
  #timerDue = Number.POSITIVE_INFINITY;
  #runQueued = false;

  /** @internal */
  constructor(endpoint: Endpoint, options: ClientOptions, settle: (failure?: TickdeltaError) => void) {
    this.#endpoint = endpoint;
    this.#options = options;
    this.#settle = settle;
    this.ended = new Promise((resolve) => {
      this.#resolveEnded = resolve;
    });
    this.#link = new Link(typeof options.dial === "function" ? options.dial : fallback(options.dial), {
      opened: (channel) => this.#opened(channel),
      packet: (bytes) => this.#handle(bytes),
      lost: (cause) => this.#lost(cause),
    });
    this.#link.dial();
    this.#firstAnswer = setTimeout(
      () => this.#end(new TickdeltaError("unreachable", "the server has not answered")),
      options.limits?.silence || FIRST_ANSWER,
    );
    globalThis.addEventListener?.("pagehide", this.#leavePage);
  }

  get state(): ClientState {
    return this.#state;
  }

  /** The name of the channel in use, such as "webtransport". There is none during a break. */
  get transport(): string | undefined {
    return this.#link.channel?.name;
  }

  /** The smoothed round trip in milliseconds, or 0 before the first measurement. */
  get roundTrip(): number {
    return this.#endpoint.roundTrip;
  }

  /** Sends a message that arrives once, and in order with all others of `send`. It waits out a break. */
  send(stream: number, message: Uint8Array, tick = 0): void {
    this.#beforeSending();
    this.#endpoint.send(stream, message, tick);
  }

  /** Sends a state, as it is, until it is acked or the next replaces it. It must fit one packet as for `post`. */
  publish(stream: number, tick: number, state: Uint8Array): void {
    this.#beforeSending();
    this.#endpoint.publish(stream, tick, state);
  }

  /** Sends a player's input, of at most 512 bytes. Each packet repeats those not yet acked, for up to a second. */
  sendInput(stream: number, tick: number, input: Uint8Array): void {
    this.#beforeSending();
    this.#endpoint.sendInput(stream, tick, input);
  }

  /** Sends a datagram once. It must fit one packet with 56 bytes to spare. */
  post(stream: number, tick: number, datagram: Uint8Array): void {
    this.#beforeSending();
    this.#endpoint.post(stream, tick, datagram);
  }

  /** Gives what to draw, for a stream with `interpolate` set. Pass the time that requestAnimationFrame gives. */
  sample(stream: number, now = performance.now()): Frame | undefined {
    return this.#endpoint.sample(stream, now);
  }

  /** Estimates the tick that the server is at, for a stream with `interpolate` set, once it can. */
  serverTick(stream: number, now = performance.now()): number | undefined {
    return this.#endpoint.serverTick(stream, now);
  }

  /** After the end or a restart of the server, gives back each message of `send` that may not have been taken. */
  undelivered(): Message[] {
    return this.#endpoint.undelivered();
  }

  stats(): Stats {
    return this.#endpoint.stats();
  }

  /** Sends what is ready, and then a farewell with the first 118 bytes of the reason. */
  close(reason = ""): void {
    this.#transmit();
    this.#endpoint.close(reason);
    this.#end(new TickdeltaError("closed", ""));
  }

  /** A page that is only frozen may come back, and its session with it. */
  readonly #leavePage = (event: PageTransitionEvent): void => {
    if (!event.persisted) this.close();
  };

  /** All that a game sends in one turn leaves together. */
  #beforeSending(): void {
    if (this.#error) throw this.#error;
    if (this.#runQueued) return;
    this.#runQueued = true;
    queueMicrotask(this.#runQueuedSends);
  }

  readonly #runQueuedSends = (): void => {
    this.#runQueued = false;
    this.#run();
  };

  #opened(channel: Channel): void {
    try {
      this.#endpoint.attach(channel.lanes, performance.now());
    } catch (error) {
      if (!(error instanceof TickdeltaError)) throw error;
      this.#end(error);
    }
    this.#run();
  }

  #handle(packet: Uint8Array): void {
    const refusal = this.#endpoint.handle(packet, performance.now());
    // A restart is reported in its place among the messages.
    const survived = refusal && refusal.code !== "peer-restarted" && this.#endpoint.state !== "ended";
    if (survived) notify(this.#options.onError, refusal, this);
    this.#run();
  }

  #lost(cause: unknown): void {
    if (this.#state === "connecting") {
      this.#end(new TickdeltaError("unreachable", describe(cause), { cause }));
    } else if (this.#options.session) {
      if (this.#endpoint.state !== "detached") this.#endpoint.detach(performance.now());
      this.#link.dial();
      this.#run();
    } else {
      this.#end(new TickdeltaError("peer-gone", describe(cause), { cause }));
    }
  }

  /** Does all that is due, and sets the timer for what comes next. */
  #run(): void {
    if (this.#endpoint.state === "connected") this.#enter("connected");
    this.#deliver();
    this.#transmit();
    if (this.#error) return;
    const state = this.#endpoint.state;
    if (state === "ended") {
      this.#deliver();
    } else if (state === "detached" && this.#link.channel) {
      this.#link.drop();
      this.#lost(new Error("the server has gone silent"));
    } else {
      this.#setTimer();
      if (state === "detached" && this.#state === "connected") this.#enter("reconnecting");
    }
  }

  #deliver(): void {
    while (!this.#error) {
      const received = this.#endpoint.receive();
      if (!received) return;
      if (!(received instanceof TickdeltaError)) notify(this.#options.onMessage, received, this);
      else if (received.code === "peer-restarted") notify(this.#options.onError, received, this);
      else this.#end(received);
    }
  }

  #transmit(): void {
    const now = performance.now();
    for (let packet = this.#endpoint.nextPacket(now); packet; packet = this.#endpoint.nextPacket(now)) {
      this.#link.channel?.send(packet.lane, packet.bytes);
    }
  }

  /** A timer that is early does no harm, so most packets leave it as it is. */
  #setTimer(): void {
    const due = this.#endpoint.deadline;
    if (due >= this.#timerDue) return;
    clearTimeout(this.#timer);
    this.#timerDue = due;
    this.#timer = setTimeout(this.#wake, Math.min(Math.max(Math.ceil(due - performance.now()), 0), LONGEST_TIMER));
  }

  readonly #wake = (): void => {
    this.#timerDue = Number.POSITIVE_INFINITY;
    this.#run();
  };

  #enter(state: ClientState): void {
    if (this.#state === state || this.#state === "ended") return;
    this.#state = state;
    if (state === "connected") this.#link.proven();
    clearTimeout(this.#firstAnswer);
    this.#settle(this.#error);
    notify(this.#options.onState, state, this);
  }

  #end(error: TickdeltaError): void {
    if (this.#error) return;
    this.#error = error;
    this.#endpoint.close();
    this.#transmit();
    this.#link.drop();
    clearTimeout(this.#timer);
    globalThis.removeEventListener?.("pagehide", this.#leavePage);
    this.#resolveEnded(error);
    this.#enter("ended");
  }
}
