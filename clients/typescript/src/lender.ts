/** A lender keeps a view for each of this many lengths, so lengths that lie closer together never evict each other. */
const KEPT_VIEWS = 4096;

/**
 * Lends the start of a buffer as a Uint8Array of any length. A view is an object with a fixed place and length, so one
 * for each message would be garbage. Here the place is always the same, and the view of each length is made once.
 */
export class Lender {
  readonly space: Uint8Array<ArrayBuffer>;
  readonly #views = new Array<Uint8Array<ArrayBuffer> | undefined>(KEPT_VIEWS);

  constructor(space: Uint8Array<ArrayBuffer>) {
    this.space = space;
  }

  first(length: number): Uint8Array<ArrayBuffer> {
    const slot = length % KEPT_VIEWS;
    let view = this.#views[slot];
    if (view?.length !== length) {
      view = this.space.subarray(0, length);
      this.#views[slot] = view;
    }
    return view;
  }
}
