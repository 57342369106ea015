#!/usr/bin/env python3
"""The field encoder of ../plugin, in Python. docs/guides/plugins.md walks through it.

It needs the packages grpcio and protobuf, and this from the repository's root:

    protoc -I plugins --python_out examples/plugin-python encoder.proto
"""

import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc

import encoder_pb2 as pb

SCHEMA = """
[[type]]
name = "unit"
fields = [
  { name = "X", kind = "float32" },
  { name = "Y", kind = "float32" },
  { name = "Health", kind = "uint", bits = 8 },
]
"""

# Floats are moved as integers, because Python may change the bits of a NaN.
RECORD = struct.Struct(">HIIB")  # a unit as the game sends it: id, x, y, health
BODY = struct.Struct("<IIB")  # its fields in a canonical snapshot


def split(snapshot: bytes) -> bytes:
    fields = bytearray()
    last = -1
    for unit, *values in RECORD.iter_unpack(snapshot):
        if unit <= last:
            raise ValueError("the units are out of order")
        last = unit
        # Type, id, generation, and then the body.
        fields += varint(0) + varint(unit) + varint(0) + BODY.pack(*values)
    return bytes(fields)


def join(fields: bytes) -> bytes:
    snapshot = bytearray()
    at = 0
    while at < len(fields):
        _type, at = read_varint(fields, at)
        unit, at = read_varint(fields, at)
        _generation, at = read_varint(fields, at)
        snapshot += RECORD.pack(unit, *BODY.unpack_from(fields, at))
        at += BODY.size
    return bytes(snapshot)


# The rest is the same for every game.


def varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 0x80:
        return data[at], at + 1
    high, end = read_varint(data, at + 1)
    return high << 7 | data[at] & 0x7F, end


def describe(_request: pb.DescribeRequest, _context: grpc.ServicerContext) -> pb.DescribeResponse:
    return pb.DescribeResponse(name="units", version="1", schema=SCHEMA)


def convert(request: pb.ConvertRequest, _context: grpc.ServicerContext) -> pb.ConvertResponse:
    return pb.ConvertResponse(results=[convert_item(item) for item in request.items])


def convert_item(item: pb.Item) -> pb.Result:
    try:
        if item.HasField("fields"):
            return pb.Result(snapshot=join(item.fields))
        fields = split(item.snapshot)
        return pb.Result(fields=fields, snapshot=join(fields))
    except (ValueError, struct.error) as error:
        return pb.Result(declined=repr(error))


def main() -> None:
    if os.environ.get("TICKDELTA_PLUGIN") != "field-encoder":
        sys.exit("This is a tickdelta plugin, which a host starts.")
    methods = {
        "Describe": grpc.unary_unary_rpc_method_handler(
            describe, pb.DescribeRequest.FromString, pb.DescribeResponse.SerializeToString
        ),
        "Convert": grpc.unary_unary_rpc_method_handler(
            convert, pb.ConvertRequest.FromString, pb.ConvertResponse.SerializeToString
        ),
    }
    server = grpc.server(
        ThreadPoolExecutor(max_workers=1),
        handlers=[grpc.method_handlers_generic_handler("tickdelta.plugin.v1.Encoder", methods)],
        options=[("grpc.max_receive_message_length", -1)],
    )
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "socket")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|1|unix|{socket}|grpc", flush=True)
    sys.stdin.read()  # This returns when the host is gone.
    server.stop(None)


if __name__ == "__main__":
    main()
