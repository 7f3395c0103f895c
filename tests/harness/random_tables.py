"""Seeded random tables and filters, and rows in a form that compares across readers."""

import math
import random
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
from pyiceberg import transforms as tr
from pyiceberg import types as t
from pyiceberg.schema import Schema

from harness.clickhouse import literal

_MIDNIGHT = datetime(2024, 2, 29)
_MOMENTS = [_MIDNIGHT + timedelta(hours=h, microseconds=u) for h in (0, 1, 24) for u in (-1, 0)]
_MOMENTS += [datetime(1969, 12, 31, 23, 59, 59, 500000), datetime(1970, 1, 1)]
_TIMES = [tr.YearTransform(), tr.MonthTransform(), tr.DayTransform()]
_HASHED = [tr.BucketTransform(3), tr.TruncateTransform(2)]

# Each type, with its values and the transforms that may partition it besides identity.
_PRIMITIVES = {
    t.BooleanType(): ([True, False], []),
    t.IntegerType(): ([-(2**31) + 2, -3, 0, 1, 2, 7, 2**31 - 1], _HASHED),
    t.LongType(): ([-(2**62), -1, 0, 5, 2**53 + 1, 2**63 - 1], _HASHED),
    t.FloatType(): ([-1.5, -0.0, 0.0, 0.1, 3.0, math.nan], None),
    t.DoubleType(): ([-1e300, -0.0, 0.0, 0.1, 2.5, math.nan, math.inf], None),
    t.DecimalType(9, 2): ([Decimal(n) for n in ("-12.50", "-0.01", "0.00", "1.10", "999.99")], []),
    t.DateType(): (
        [date(1969, 12, 31), date(1970, 1, 1), date(2024, 2, 29), date(2024, 3, 1)],
        _TIMES,
    ),
    t.TimestampType(): (_MOMENTS, [*_TIMES, tr.HourTransform()]),
    t.TimestamptzType(): ([m.replace(tzinfo=UTC) for m in _MOMENTS], _TIMES),
    t.StringType(): (["", "a", "a b+c", "it's", "50%/x,y", "é\\\n", "z" * 20, "z" * 21], _HASHED),
    t.BinaryType(): ([b"", b"\x00\xff", b"abc"], None),
    t.FixedType(2): ([b"ab", b"\xff\x00"], None),
    t.UUIDType(): ([uuid.UUID(int=n * 2**125 + 7 - n) for n in range(7)], None),
}
_WIDER = {t.IntegerType(): t.LongType(), t.FloatType(): t.DoubleType()}
_WIDER |= {t.DecimalType(9, 2): t.DecimalType(20, 2)}
_NAMES = ["a", "b", "c", "d", "e", "f", "g", "A", "order-id", "two words", "né", "k", "v", "1st"]


def _values(kind):
    return _PRIMITIVES[t.DecimalType(9, 2) if isinstance(kind, t.DecimalType) else kind][0]


class RandomTable:
    """A table that `step` appends to, overwrites, evolves and branches. `id` is its unique key."""

    def __init__(self, catalog, name, seed):
        self.random = random.Random(seed)
        self._ids, self._rows = iter(range(2, 10**6)), iter(range(10**6))
        fields = [t.NestedField(1, "id", t.LongType(), required=True)]
        for column in self.random.sample(_NAMES, 6):
            required = self.random.random() < 0.2
            fields.append(t.NestedField(next(self._ids), column, self._type(), required=required))
        merged = {
            "commit.manifest-merge.enabled": "true",
            "commit.manifest.min-count-to-merge": "2",
        }
        properties = self.random.choice([{}, merged])
        self.table = catalog.client.create_table(name, Schema(*fields), properties=properties)
        if self.random.random() < 0.7:
            self._partition()
        self.append()

    def _type(self, depth=0):
        shape = self.random.random() if depth < 2 else 1
        if shape < 0.12:
            children = [t.NestedField(next(self._ids), n, self._type(depth + 1)) for n in "xy"]
            return t.StructType(*children)
        if shape < 0.2:
            return t.ListType(next(self._ids), self._type(depth + 1), False)
        if shape < 0.26:
            ids = next(self._ids), next(self._ids)
            return t.MapType(ids[0], t.StringType(), ids[1], self._type(depth + 1), False)
        choices = [kind for kind in _PRIMITIVES if depth == 0 or kind != t.UUIDType()]
        return self.random.choice(choices)

    def _value(self, kind, required):
        if not required and self.random.random() < 0.2:
            return None
        some = range(self.random.randrange(3))
        if isinstance(kind, t.StructType):
            return {f.name: self._value(f.field_type, f.required) for f in kind.fields}
        if isinstance(kind, t.ListType):
            return [self._value(kind.element_type, False) for _ in some]
        if isinstance(kind, t.MapType):
            return [(f"key{n}", self._value(kind.value_type, False)) for n in some]
        value = self.random.choice(_values(kind))
        return value.bytes if isinstance(value, uuid.UUID) else value

    def append(self, **options):
        schema = self.table.schema()
        rows = [
            {f.name: self._value(f.field_type, f.required) for f in schema.fields}
            | {"id": next(self._rows)}
            for _ in range(self.random.randint(1, 5))
        ]
        self.table.append(pa.Table.from_pylist(rows, schema.as_arrow()), **options)

    def _partition(self):
        taken = {field.source_id for spec in self.table.specs().values() for field in spec.fields}
        choices = [
            (field, transform)
            for field in self.table.schema().fields
            for more in [_PRIMITIVES.get(field.field_type, ((), None))[1]]
            if more is not None and field.field_id not in taken
            for transform in [tr.IdentityTransform(), *more]
        ]
        if choices:
            field, transform = self.random.choice(choices)
            with self.table.update_spec() as spec:
                spec.add_field(field.name, transform, f"p{field.field_id}")

    def evolve(self):
        """Adds, drops, renames, widens or moves a column, or a field of a struct."""
        parent, fields = (), self.table.schema().fields[1:]
        structs = [field for field in fields if isinstance(field.field_type, t.StructType)]
        if structs and self.random.random() < 0.4:
            struct = self.random.choice(structs)
            parent, fields = (struct.name,), struct.field_type.fields
        field = self.random.choice(fields)
        free = [name for name in _NAMES if name not in {each.name for each in fields}]
        used = {old.name for schema in self.table.schemas().values() for old in schema.fields}
        name = self.random.choice([each for each in free if each in used] or free)
        sources = {each.source_id for spec in self.table.specs().values() for each in spec.fields}
        path, choice = (*parent, field.name), self.random.random()
        with self.table.update_schema() as schema:
            if field.field_type in _WIDER and choice < 0.6:
                schema.update_column(path, _WIDER[field.field_type])
            elif choice < 0.3 and len(fields) > 2 and field.field_id not in sources:
                schema.delete_column(path)
            elif choice < 0.6:
                schema.rename_column(path, name)
            elif choice < 0.7 and not parent:
                schema.move_after(field.name, "id")
            else:
                schema.add_column((*parent, name), self._type(len(parent)))

    def step(self):
        choice = self.random.random()
        if choice < 0.45:
            self.evolve()
        elif choice < 0.55:
            self._partition()
        else:
            self.append()

    def filter(self, depth=0):
        """A random filter for iceberg_scan, and the same in ClickHouse's own SQL."""
        choice = self.random.random() if depth < 2 else 1
        if choice < 0.15:
            return tuple(f"NOT ({text})" for text in self.filter(depth + 1))
        if choice < 0.4:
            word = self.random.choice(["AND", "OR"])
            pairs = zip(self.filter(depth + 1), self.filter(depth + 1), strict=True)
            return tuple(f"({left}) {word} ({right})" for left, right in pairs)
        return self._test()

    def _test(self):
        columns = [(f"`{field.name}`", field) for field in self.table.schema().fields]
        sources = {field.source_id for field in self.table.spec().fields}
        columns += 3 * [each for each in columns if each[1].field_id in sources]
        columns += [
            (f"{name}.`{child.name}`", child)
            for name, field in columns
            if isinstance(field.field_type, t.StructType)
            for child in field.field_type.fields
        ]
        name, field = self.random.choice([c for c in columns if c[1].field_type.is_primitive])
        kind = field.field_type
        forms = ["IS NULL", "IS NOT NULL", "= {}", "!= {}", "IN ({}, {})", "NOT IN ({}, {})"]
        if kind != t.UUIDType():
            forms += ["< {}", "<= {}", "> {}", ">= {}", "BETWEEN {} AND {}"]
        form = self.random.choice(forms)
        pool = [v for v in _values(kind) if not isinstance(v, float) or math.isfinite(v)]
        values = self.random.choices(range(20) if field.name == "id" else pool, k=2)
        ours, theirs = zip(*map(_spell, values), strict=True)
        reference = f"{name} {form.format(*theirs)}"
        if isinstance(values[0], float) and "IN" in form:  # ClickHouse's sets compare bits
            reference = f"{'NOT ' * ('NOT' in form)}({name} = {theirs[0]} OR {name} = {theirs[1]})"
        return f"{name} {form.format(*ours)}", reference


def _spell(value):
    if isinstance(value, bytes):
        return ("'" + "".join(f"\\x{byte:02x}" for byte in value) + "'",) * 2
    if isinstance(value, str | uuid.UUID):
        return (literal(str(value)),) * 2
    if isinstance(value, datetime):
        return f"'{value.isoformat()}'", f"toDateTime64('{value:%F %T.%f}', 6, 'UTC')"
    if isinstance(value, date):
        return f"DATE '{value}'", f"toDate32('{value}')"
    if isinstance(value, Decimal):
        return str(value), f"toDecimal64('{value}', 2)"
    return (str(value).lower(),) * 2


def comparable(rows):
    """An Arrow table's rows, by `id`. ClickHouse has no null containers, so they become empty."""
    found = [_plain(row, pa.struct(list(rows.schema))) for row in rows.to_pylist()]
    return sorted(found, key=lambda row: row["id"])


def _plain(value, kind):
    if pa.types.is_struct(kind):
        return {field.name: _plain((value or {}).get(field.name), field.type) for field in kind}
    if pa.types.is_map(kind):
        return [(_plain(k, kind.key_type), _plain(v, kind.item_type)) for k, v in value or []]
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [_plain(item, kind.value_type) for item in value or []]
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, uuid.UUID):
        return value.bytes
    if isinstance(value, float):
        return repr(value)
    return value.encode() if isinstance(value, str) else value


def engine_rows(engine, source, where="1"):
    """`comparable` for what ClickHouse reads from a table expression."""
    sql = f"SELECT * FROM {source} WHERE {where} SETTINGS output_format_arrow_string_as_string = 0"
    answer = engine.query(sql, "ArrowStream")
    return comparable(pa.ipc.open_stream(answer).read_all()) if answer else []
