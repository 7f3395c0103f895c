"""ClickHouse's RowBinary format, for the types that our functions use."""

import re
import struct
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

Read = Callable[[int], bytes]
Decoder = Callable[[Read], Any]
_NUMBERS = {
    "Bool": "<?",
    "UInt8": "<B",
    "Int32": "<i",
    "UInt32": "<I",
    "Int64": "<q",
    "UInt64": "<Q",
    "Float64": "<d",
}


def _parse(type_name: str) -> tuple[str, list[str]]:
    """'Tuple(a X, b Y(1, 2))' gives ('Tuple', ['a X', 'b Y(1, 2)'])."""
    head, _, rest = re.sub(r"\s+", " ", type_name).strip().partition("(")
    arguments, depth = [""], 0
    for char in rest[:-1]:
        depth += (char == "(") - (char == ")")
        if char == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += char
    return head, [argument.strip() for argument in arguments]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _read_varint(read: Read) -> int:
    byte = read(1)[0]
    return byte if byte < 128 else byte & 127 | _read_varint(read) << 7


def encode(type_name: str, value: Any) -> bytes:
    if type_name == "String":
        raw = value if isinstance(value, bytes) else value.encode()
        return _varint(len(raw)) + raw
    head, arguments = _parse(type_name)
    if head == "Nullable":
        return b"\1" if value is None else b"\0" + encode(arguments[0], value)
    if head == "Array":
        return _varint(len(value)) + b"".join(encode(arguments[0], item) for item in value)
    return struct.pack(_NUMBERS[head], value)


def decoder(type_name: str) -> Decoder:
    """A function that reads one value. Named tuples become dicts."""
    head, arguments = _parse(type_name)
    if head == "String":
        return lambda read: read(_read_varint(read)).decode()
    if head == "Nullable":
        inner = decoder(arguments[0])
        return lambda read: None if read(1)[0] else inner(read)
    if head == "Array":
        item = decoder(arguments[0])
        return lambda read: [item(read) for _ in range(_read_varint(read))]
    if head == "Map":
        key, value = map(decoder, arguments)
        return lambda read: {key(read): value(read) for _ in range(_read_varint(read))}
    if head == "Tuple":
        fields = {name: decoder(rest) for name, rest in (a.split(" ", 1) for a in arguments)}
        return lambda read: {name: field(read) for name, field in fields.items()}
    if head == "DateTime64":
        ticks, tick = decoder("Int64"), timedelta(seconds=10 ** -int(arguments[0]))
        return lambda read: datetime.fromtimestamp(0, UTC) + ticks(read) * tick
    number = struct.Struct(_NUMBERS[head])
    return lambda read: number.unpack(read(number.size))[0]
