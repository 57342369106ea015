import { TickdeltaError, whole } from "./errors.js";
import type { Lender } from "./lender.js";
import { EMPTY, type Native, NOTHING, OK } from "./native.js";
import { MAX_PACKET, MAX_STREAM, type Setup, setUp } from "./setup.js";
import type { EndpointOptions, EndpointState, Frame, Lanes, Message, Packet, Stats } from "./types.js";

// These are in the order of the C client's enums.
const states = ["detached", "connecting", "connected", "ended"] as const;
const deliveries = ["latest", "arrival", "every"] as const;

const MAX_TICK = 2 ** 32 - 1;
const MAX_REASON = 118;

const streamId = (stream: number): number => whole("the stream", stream, MAX_STREAM);

type Writable<T> = { -readonly [Key in keyof T]: T[Key] };

const newMessage = (): Writable<Message> => ({ stream: 0, delivery: "latest", tick: 0, late: false, bytes: NOTHING });

/** What `sample` reuses for one stream. */
interface Playout {
  readonly frame: Writable<Frame>;
  readonly earlier: Lender;
  readonly later: Lender;
}

/**
 * The protocol alone, with no socket, timer or clock. Most games want `connect`, which adds those.
 * Each `now` is in milliseconds, on any clock that does not go back.
 */
export class Endpoint {
  readonly #native: Native;
  readonly #message = newMessage();
  readonly #messageBytes: Lender;
  readonly #packet: Writable<Packet> = { lane: "reliable", bytes: NOTHING };
  readonly #packetBytes: Lender;
  readonly #playouts = new Map<number, Playout>();

  static async create(options: EndpointOptions = {}): Promise<Endpoint> {
    return new Endpoint(await setUp(options));
  }

  private constructor({ native, largest, largestState, interpolated }: Setup) {
    this.#native = native;
    this.#messageBytes = native.newLender(largest);
    this.#packetBytes = native.newLender(largest);
    for (const stream of interpolated) {
      this.#playouts.set(stream, {
        frame: { earlier: NOTHING, later: NOTHING, earlierTick: 0, laterTick: 0, t: 0, delay: 0, starved: false },
        earlier: native.newLender(largestState),
        later: native.newLender(largestState),
      });
    }
  }

  get state(): EndpointState {
    return states[this.#native.call.state()] as EndpointState;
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
    this.#packet.bytes = native.lend(0, this.#packetBytes);
    this.#packet.lane = native.result(2) ? "unreliable" : "reliable";
    return this.#packet;
  }

  /**
   * Gives the oldest message, if there is one. It gives the error "peer-restarted" once, at the place of the break,
   * and what ended the connection when no message is left.
   */
  receive(): Message | TickdeltaError | undefined {
    const status = this.#native.call.receive();
    if (status === EMPTY) return undefined;
    return this.#failure(status) ?? this.#describe(this.#message, this.#native.lend(0, this.#messageBytes));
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
    while (this.#native.call.nextUndelivered()) messages.push(this.#describe(newMessage(), this.#native.copy(0)));
    return messages;
  }

  /** Gives what to draw now, for a stream with `interpolate` set, once it has a state. */
  sample(stream: number, now: number): Frame | undefined {
    const native = this.#native;
    const { frame, earlier, later } = this.#playout(stream);
    if (!native.call.sample(stream, now)) return undefined;
    frame.earlier = native.lend(0, earlier);
    frame.later = native.lend(2, later);
    frame.earlierTick = native.result(4);
    frame.laterTick = native.result(5);
    frame.t = native.result(6);
    frame.delay = native.result(7);
    frame.starved = native.result(8) !== 0;
    return frame;
  }

  /** Estimates the tick that the server is at, for a stream with `interpolate` set, once it can. */
  serverTick(stream: number, now: number): number | undefined {
    this.#playout(stream);
    const tick = this.#native.call.serverTick(stream, now);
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
      undrawn: native.result(16),
    };
  }

  #playout(stream: number): Playout {
    const playout = this.#playouts.get(stream);
    if (!playout) throw new TickdeltaError("config", `stream ${stream} does not have the option interpolate`);
    return playout;
  }

  /** Fills in the message that the latest call has given. */
  #describe(message: Writable<Message>, bytes: Uint8Array): Message {
    const native = this.#native;
    message.stream = native.result(2);
    message.delivery = deliveries[native.result(3)] as Message["delivery"];
    message.tick = native.result(4);
    message.late = native.result(5) !== 0;
    message.bytes = bytes;
    return message;
  }

  #failure(status: number): TickdeltaError | undefined {
    if (status === OK) return undefined;
    this.#native.call.closeReason();
    return this.#native.error(status, new TextDecoder().decode(this.#native.copy(0)));
  }

  #check(status: number): void {
    if (status !== OK) throw this.#failure(status);
  }
}
