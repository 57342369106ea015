"""Runs the code of the format's page on the vectors: run_specification.py PAGE VECTORS.

The page leaves the default codec to its own specification, so steps that are all that codec's are passed over.
"""

import json
import re
import sys
import types
from pathlib import Path
from typing import Any

FIRST_MARKER = 0xA4
DEFAULT, RECORDS, BOTH, FORGET, STORED = range(5)


def int16(x: int) -> int:
    return (x + 32768) % 65536 - 32768


class RangeDecoder:
    """The decoder of docs/codecs/range-coder.md."""

    def __init__(self, payload: bytes) -> None:
        self.front = payload[8:]
        self.raw_bits = int.from_bytes(payload, "big")
        self.point = int.from_bytes(payload[:8].ljust(8, b"\0"), "big")
        self.width = 2**64 - 1
        self.dither = 0

    def narrow(self, offset: int, size: int) -> None:
        self.point -= offset
        self.width = size
        if self.width < 2**32:
            self.point = (
                self.point << 32 | int.from_bytes(self.front[:4].ljust(4, b"\0"), "big")
            ) % 2**64
            self.width <<= 32
            self.front = self.front[4:]

    def raw(self, n: int) -> int:
        self.raw_bits, value = divmod(self.raw_bits, 1 << n)
        return value

    def uniform(self, n: int) -> int:
        unit = self.width // n
        value = min(self.point // unit, n - 1)
        self.narrow(unit * value, unit)
        return value

    def mixed(self, rows: list[list[int]], rate: int) -> int:
        shares = []
        sums = [0]
        for votes in zip(*rows):
            x = int16(sum(votes) - 2048)
            doubt = (2047 - 2 * (abs(x) % 512)) >> min(abs(x) // 512, 11)
            shares.append(doubt + 1 if x < 0 else 4095 - doubt)
            sums.append(sums[-1] + shares[-1])
        total = sums[16]
        unit = self.width >> 16
        target = min(self.point // unit, 65535) * total >> 16
        symbol = next(s for s in range(16) if target < sums[s + 1])
        start, end = (
            (sums[s] * 65536 + total - 1) // total for s in (symbol, symbol + 1)
        )
        self.narrow(unit * start, unit * (end - start))
        self.dither = (self.dither + 7) % 16
        for s, share in enumerate(shares):
            update = (
                ((4095 if s == symbol else 1) - share) * rate + self.dither * 256
            ) >> 12
            for row in rows:
                row[s] = int16(row[s] + update)
        return symbol


def load_page(path: Path) -> Any:
    code = "".join(
        re.findall(r"```python\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)
    )
    page = types.ModuleType("page")
    sys.modules["page"] = page
    prelude = (
        "from __future__ import annotations\nfrom dataclasses import dataclass, field\n"
    )
    exec(compile(prelude + code, str(path), "exec"), page.__dict__)  # noqa: S102
    return page


def after_sized(payload: bytes) -> bytes:
    size = 0
    for i, byte in enumerate(payload):
        size |= (byte & 127) << 7 * i
        if byte < 128:
            return payload[i + 1 + size :]
    raise ValueError("the length is cut off")


def check_records(
    page: Any, payload: bytes, step: dict[str, Any], stream: bool
) -> bool:
    want = bytes.fromhex(step["bytes"])
    page.coder = RangeDecoder(payload)
    page.p = page.Payload(
        stream, len(want), [bytes.fromhex(value) for value in step.get("loose", [])]
    )
    page.decode_records()
    ends = [start for _, _, start in page.p.entries[1:]] + [len(page.p.out)]
    entries = [
        [number, tick, end - start]
        for (number, tick, start), end in zip(page.p.entries, ends)
    ]
    return bool(page.p.out == want and entries == step.get("entries", []))


def check_chain(page: Any, chain: dict[str, Any]) -> int:
    """Returns how many payloads of records the chain has."""
    stream = chain.get("stream", False)
    page.t = page.Table()
    current = DEFAULT
    checked = 0
    for i, step in enumerate(chain["steps"]):
        payload = bytes.fromhex(step["payload"])
        route = current
        if payload and DEFAULT <= payload[0] - FIRST_MARKER <= STORED:
            route = payload[0] - FIRST_MARKER
            payload = payload[1:]
        if route in (RECORDS, BOTH):
            if not check_records(
                page, after_sized(payload) if route == BOTH else payload, step, stream
            ):
                sys.exit(f"{chain['name']}, step {i}: the page rebuilds something else")
            checked += 1
        elif route == FORGET or not stream:
            page.t = page.Table()
        current = {FORGET: DEFAULT, STORED: current}.get(route, route)
    return checked


def main() -> None:
    page = load_page(Path(sys.argv[1]))
    chains = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
    print(sum(check_chain(page, chain) for chain in chains))


if __name__ == "__main__":
    main()
