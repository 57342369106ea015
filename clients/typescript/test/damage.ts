let seed = 1;

export function below(limit: number): number {
  seed = (seed * 48271) % 0x7fffffff;
  return seed % limit;
}

/**
 * Reports whether a packet of version 2 is one snapshot or one control message. Any other may hold a block, and
 * a damaged block stops its reader until the server starts over, which a recording never does.
 */
export function holdsNoBlock(packet: Uint8Array): boolean {
  const [kind = 0, size = 0] = packet;
  if (kind < 0x14) return size < 0x80 && packet.length <= size + 6;
  return kind >= 0x80 && kind < 0xe0 && (kind & 0x10) === 0;
}

/** Returns two copies that are cut, one with a bit of its head flipped, and one with any bit flipped. */
export function damagedCopies(packet: Uint8Array): Uint8Array[] {
  const cut = (): Uint8Array => packet.subarray(0, below(packet.length));
  const flip = (span: number): Uint8Array => {
    const at = below(Math.min(span, packet.length));
    return packet.map((byte, index) => (index === at ? byte ^ (1 << below(8)) : byte));
  };
  if (packet.length === 0) return [];
  return [cut(), flip(12), cut(), flip(packet.length)];
}
