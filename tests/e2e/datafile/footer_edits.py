"""Turns files from current writers into what older writers made, by editing only their footers."""

import io
import struct

_BYTE, _DOUBLE, _BINARY, _LIST, _STRUCT = 3, 7, 8, 9, 12
_I32 = 5
_REPETITION, _NAME = 3, 4
_REPEATED = 2


def _read_varint(source):
    number, shift = 0, 0
    while True:
        [byte] = source.read(1)
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number


def _varint(number):
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


def _read(source, kind):
    """Thrift's compact protocol. A struct is {id: [kind, value]}; integers stay zigzag-coded."""
    if kind == _STRUCT:
        members, number = {}, 0
        while header := source.read(1)[0]:
            number = number + (header >> 4) if header >> 4 else _read_varint(source) // 2
            members[number] = [header & 15, _read(source, header & 15)]
        return members
    if kind == _LIST:
        [header] = source.read(1)
        count = header >> 4 if header >> 4 < 15 else _read_varint(source)
        return header & 15, [_read(source, header & 15) for _ in range(count)]
    if kind == _BINARY:
        return source.read(_read_varint(source))
    if kind <= _BYTE or kind == _DOUBLE:
        return source.read({_BYTE: 1, _DOUBLE: 8}.get(kind, 0))
    return _read_varint(source)


def _write(kind, value):
    if kind == _STRUCT:
        members = (bytes([m[0]]) + _varint(2 * n) + _write(*m) for n, m in sorted(value.items()))
        return b"".join(members) + b"\0"
    if kind == _LIST:
        inner, items = value
        return (
            bytes([0xF0 | inner]) + _varint(len(items)) + b"".join(_write(inner, i) for i in items)
        )
    if kind == _BINARY:
        return _varint(len(value)) + value
    return value if isinstance(value, bytes) else _varint(value)


def with_old_list(content, name, bare=False):
    """Makes the element of the file's last column, a list, its repeated field, called `name`.

    The element must be required, so that the levels in the data pages keep their meaning. With
    `bare` the list's own group goes too, and the list must be required as well.
    """
    start = len(content) - 8 - struct.unpack("<I", content[-8:-4])[0]
    footer = _read(io.BytesIO(content[start:]), _STRUCT)
    schema = footer[2][1][1]
    wrapper = [element[_NAME][1] for element in schema].index(b"list")
    schema[wrapper + 1] |= {_REPETITION: [_I32, 2 * _REPEATED], _NAME: [_BINARY, name.encode()]}
    del schema[wrapper - bare : wrapper + 1]
    for group in footer[4][1][1]:
        for chunk in group[1][1][1]:
            path = chunk[3][1][3][1][1]
            if path[1:2] == [b"list"]:
                path[1 - bare : 3] = [name.encode()]
    edited = _write(_STRUCT, footer)
    return content[:start] + edited + struct.pack("<I", len(edited)) + b"PAR1"


def without_orc_magic(content):
    """The magic word is the postscript's last field, and the last byte is the postscript's size."""
    magic = b"\x82\xf4\x03\x03ORC"
    assert content[:-1].endswith(magic)
    return content[: -1 - len(magic)] + bytes([content[-1] - len(magic)])
