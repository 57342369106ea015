import { TickdeltaError, whole } from "./errors.js";
import { EMPTY, type Native, OK } from "./native.js";
import { MAX_PACKET, MAX_STREAM, setUp } from "./setup.js";
import type { Change, Frame, Lanes, Message, Options, Packet, State, Stats } from "./types.js";

// These are in the order of the C client's enums.
const states = ["detached", "connecting", "connected", "ended"] as const;
const deliveries = ["latest", "arrival", "every"] as const;
const changeKinds = ["created", "changed", "removed"] as const;

const MAX_TICK = 2 ** 32 - 1;
const MAX_REASON = 118;

const streamId = (stream: number): number => whole("the stream", stream, MAX_STREAM);

/**
 * The protocol alone, with no socket, timer or clock. Most games want `connect`, which adds those.
 * Each `now` is in milliseconds, on any clock that does not go back.
 */
export class Endpoint {
  readonly #native: Native;

  /** Set shortFrames if the channel is a byte stream that a FrameReader reads. */
  static async create(options: Options & { shortFrames?: boolean } = {}): Promise<Endpoint> {
    return new Endpoint(await setUp(options, options.shortFrames ?? false));
  }

  private constructor(native: Native) {
    this.#native = native;
  }

  get state(): State {
    return states[this.#native.call.state()] as State;
  }

  /** What ended the connection. */
  get error(): TickdeltaError | undefined {
    return this.#failure(this.#native.call.error());
  }

  /** When `nextPacket` is next needed if nothing else happens, or Infinity. */
  get deadline(): number {
    return this.#native.call.deadline();
  }

  /** The smoothed round trip in milliseconds, or 0 before the first measurement. */
  get roundTrip(): number {
    return this.#native.call.roundTrip();
  }

  /** Starts on a channel: the first, or one that replaces another. */
  attach(lanes: Lanes, now: number): void {
    const reliable = whole("lanes.reliable", lanes.reliable, MAX_PACKET);
    const unreliable = whole("lanes.unreliable", lanes.unreliable, MAX_PACKET);
    this.#check(this.#native.call.attach(reliable, unreliable, now));
  }

  /** Says that the channel has ended. The connection ends too, unless `attach` follows within `limits.silence`. */
  detach(now: number): void {
    this.#native.call.detach(now);
  }

  /** Takes a packet of either lane. It returns the first refusal, or what ended the connection. */
  handle(packet: Uint8Array, now: number): TickdeltaError | undefined {
    if (packet.length > MAX_PACKET) return new TickdeltaError("too-large", `a packet has ${packet.length} bytes`);
    return this.#failure(this.#native.call.handle(this.#native.put(packet), packet.length, now));
  }

  /** Runs the timers, and gives a packet to send. Call it until it gives none. */
  nextPacket(now: number): Packet | undefined {
    const native = this.#native;
    if (!native.call.nextPacket(now)) return undefined;
    return { bytes: native.view(0), lane: native.result(2) ? "unreliable" : "reliable" };
  }

  /**
   * Gives the oldest message, if there is one. It gives the error "peer-restarted" once, at the place of the break,
   * and what ended the connection when no message is left.
   */
  receive(): Message | TickdeltaError | undefined {
    const status = this.#native.call.receive();
    if (status === EMPTY) return undefined;
    return this.#failure(status) ?? this.#message();
  }

  /** Sends a message that arrives once, and in order with all others of `send`. */
  send(stream: number, message: Uint8Array, tick = 0): void {
    whole("the tick", tick, MAX_TICK);
    this.#check(this.#native.call.send(streamId(stream), tick, this.#native.put(message), message.length));
  }

  /** Sends a state, as it is, until it is acked or the next replaces it. It must fit one packet as for `post`. */
  publish(stream: number, tick: number, state: Uint8Array): void {
    whole("the tick", tick, MAX_TICK);
    this.#check(this.#native.call.publish(streamId(stream), tick, this.#native.put(state), state.length));
  }

  /** Sends a player's input, of at most 512 bytes. Each packet repeats those not yet acked, for up to a second. */
  sendInput(stream: number, tick: number, input: Uint8Array): void {
    whole("the tick", tick, MAX_TICK);
    this.#check(this.#native.call.sendInput(streamId(stream), tick, this.#native.put(input), input.length));
  }

  /** Sends a datagram once. It must fit one packet with 56 bytes to spare. */
  post(stream: number, tick: number, datagram: Uint8Array): void {
    whole("the tick", tick, MAX_TICK);
    this.#check(this.#native.call.post(streamId(stream), tick, this.#native.put(datagram), datagram.length));
  }

  /** Ends the connection. `nextPacket` then gives the farewell, with the first 118 bytes of the reason. */
  close(reason = ""): void {
    const terminated = new Uint8Array(MAX_REASON + 1);
    new TextEncoder().encodeInto(reason, terminated.subarray(0, MAX_REASON));
    this.#native.call.close(this.#native.put(terminated));
  }

  /** After the end or a restart of the server, gives back each message of `send` that may not have been taken. */
  undelivered(): Message[] {
    const messages: Message[] = [];
    while (this.#native.call.nextUndelivered()) {
      const message = this.#message();
      messages.push({ ...message, bytes: message.bytes.slice() });
    }
    return messages;
  }

  /** Calls visit for each entity that differs between the message's two states, in the order of type and id. Walks do not nest. */
  forEachChange(message: Pick<Message, "stream" | "previous" | "bytes">, visit: (change: Change) => void): void {
    const native = this.#native;
    const { previous, bytes } = message;
    // The first half of the scratch space stays free, so that visit may send.
    const before = native.locate(previous, native.scratchSize / 2);
    const after = native.locate(bytes, native.scratchSize / 2 + previous.length);
    const status = native.call.beginChanges(streamId(message.stream), before, previous.length, after, bytes.length);
    if (status !== OK) {
      const { code } = native.error(status);
      throw new TickdeltaError(
        code,
        code === "config" ? "the stream has no schema" : "a state does not follow the schema",
      );
    }
    const fieldChanged = (field: number): boolean => native.call.fieldChanged(field) !== 0;
    while (native.call.nextChange()) {
      visit({
        before: native.view(0),
        after: native.view(2),
        kind: changeKinds[native.result(4)] as Change["kind"],
        type: native.result(5),
        generation: native.result(6),
        id: (BigInt(native.result(7)) << 32n) | BigInt(native.result(8)),
        fieldChanged,
      });
    }
  }

  /** Gives what to draw now, for a stream with `interpolate` set, once it has a state. */
  sample(stream: number, now: number): Frame | undefined {
    const native = this.#native;
    if (!native.call.sample(streamId(stream), now)) return undefined;
    return {
      earlier: native.view(0),
      later: native.view(2),
      earlierTick: native.result(4),
      laterTick: native.result(5),
      t: native.result(6),
      delay: native.result(7),
      starved: native.result(8) !== 0,
    };
  }

  /** Estimates the tick that the server is at, for a stream with `interpolate` set, once it can. */
  serverTick(stream: number, now: number): number | undefined {
    const tick = this.#native.call.serverTick(streamId(stream), now);
    return tick < 0 ? undefined : tick;
  }

  stats(): Stats {
    const native = this.#native;
    native.call.stats();
    return {
      receivedPackets: native.result(0),
      receivedBytes: native.result(1),
      sentPackets: native.result(2),
      sentBytes: native.result(3),
      installed: native.result(4),
      installedBytes: native.result(5),
      errors: native.result(6),
      dropped: native.result(7),
      resyncRequests: native.result(8),
      retries: native.result(9),
      unsent: native.result(10),
      frames: native.result(11),
      starved: native.result(12),
      queuedBytes: native.result(13),
      peakMemory: native.result(14),
      wireVersion: native.result(15),
    };
  }

  #message(): Message {
    const native = this.#native;
    return {
      bytes: native.view(0),
      previous: native.view(2),
      stream: native.result(4),
      delivery: deliveries[native.result(5)] as Message["delivery"],
      tick: native.result(6),
      late: native.result(7) !== 0,
    };
  }

  #failure(status: number): TickdeltaError | undefined {
    if (status === OK) return undefined;
    this.#native.call.closeReason();
    return this.#native.error(status, new TextDecoder().decode(this.#native.view(0)));
  }

  #check(status: number): void {
    if (status !== OK) throw this.#failure(status);
  }
}
