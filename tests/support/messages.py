"""Random messages of any type, made with Google's runtime alone."""

import random
import struct

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor as Type

WORDS = ["", "a", "snake_case", 'quo"te\\', "line\nbreak\x00\x1b", "naïve ☃ 😀", "</script>", "-0 "]
FLOATS = [0.0, -0.0, 1.5, 0.1, -1e-45, 3.4028234e38, float("inf"), -float("inf"), float("nan")]
RANGES = {
    Type.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    Type.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    Type.CPPTYPE_UINT32: (0, 2**32 - 1),
    Type.CPPTYPE_UINT64: (0, 2**64 - 1),
}
PAYLOADS = ["every.Leaf", "every.Everything", "google.protobuf.Duration", "google.protobuf.Any"]
UNKNOWN_FIELDS = [b"\xc0\x3e\x07", b"\xca\x3e\x02hi", b"\xd3\x3e\x08\x01\xd4\x3e", b"\xdd\x3eabcd"]


def random_messages(message_type, count, *, wild=False, seed=0):
    """`wild` adds what JSON cannot hold: unknown fields and types, times out of range."""
    for number in range(count):
        message = message_type.message_class()
        Filler(random.Random(seed * 100_000 + number), wild).fill(message, 3)
        yield message


class Filler:
    def __init__(self, rng, wild):
        self.rng, self.wild = rng, wild

    def rarely(self):
        return self.wild and self.rng.random() < 0.1

    def fill(self, message, levels):
        message.SetInParent()
        descriptor = message.DESCRIPTOR
        special = getattr(self, "fill_" + descriptor.name.lower(), None)
        if special and descriptor.file.package == "google.protobuf" and not self.rarely():
            special(message, levels)
        elif descriptor.full_name != "google.protobuf.Any":
            for field in [*descriptor.fields, *descriptor.file.pool.FindAllExtensions(descriptor)]:
                if field.is_required or (levels > 0 and self.rng.random() < 0.45):
                    self.fill_field(message, field, levels - 1)
        if self.rarely():
            message.MergeFromString(self.rng.choice(UNKNOWN_FIELDS))

    def fill_field(self, message, field, levels):
        holder = message.Extensions[field] if field.is_extension else getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = field.message_type.fields
            for _ in range(self.rng.randrange(4)):
                if value.message_type:
                    self.fill(holder[self.scalar(key)], levels)
                else:
                    holder[self.scalar(key)] = self.scalar(value)
        elif field.is_repeated and field.message_type:
            for _ in range(self.rng.randrange(field.is_extension, 3)):
                self.fill(holder.add(), levels)
        elif field.is_repeated:
            holder.extend(self.scalar(field) for _ in range(self.rng.choice([1, 3, 20])))
        elif field.message_type:
            self.fill(holder, levels)
        elif field.is_extension:
            message.Extensions[field] = self.scalar(field)
        else:
            setattr(message, field.name, self.scalar(field))

    def scalar(self, field):
        rng = self.rng
        if field.enum_type:
            known = [value.number for value in field.enum_type.values]
            return rng.choice(known if field.enum_type.is_closed else [*known, 42])
        if field.cpp_type in RANGES:
            low, high = RANGES[field.cpp_type]
            return rng.choice([0, 1, low, high, rng.randint(low, high), rng.randrange(300)])
        if field.type in (Type.TYPE_FLOAT, Type.TYPE_DOUBLE):
            code = "<f" if field.type == Type.TYPE_FLOAT else "<d"
            (number,) = struct.unpack(code, rng.randbytes(struct.calcsize(code)))
            return rng.choice(FLOATS) if number != number or rng.random() < 0.3 else number
        if field.type == Type.TYPE_BYTES:
            return rng.randbytes(rng.randrange(6))
        return rng.random() < 0.5 if field.type == Type.TYPE_BOOL else rng.choice(WORDS)

    def nanos(self):
        return self.rng.choice([0, 5_000_000, 7_000, self.rng.randrange(10**9)])

    def fill_timestamp(self, message, levels):
        message.seconds = self.rng.choice([0, -1, self.rng.randint(-62135596800, 253402300799)])
        message.nanos = self.nanos()

    def fill_duration(self, message, levels):
        sign = self.rng.choice([1, -1])
        message.seconds = sign * self.rng.choice([0, 1, self.rng.randint(0, 315576000000)])
        message.nanos = sign * self.nanos()

    def fill_fieldmask(self, message, levels):
        message.paths.extend(self.rng.sample(["a", "user_name", "home.zip_code"], k=levels % 3))

    def fill_value(self, message, levels):
        kind = self.rng.randrange(6 if levels > 0 else 4)
        if kind > 3:
            self.fill(message.struct_value if kind == 4 else message.list_value, levels)
            return
        number = self.rng.choice([0.0, -0.0, 3.0, 1e300, self.rng.random()])
        values = {"null": 0, "number": number, "string": self.rng.choice(WORDS), "bool": True}
        name = list(values)[kind]
        setattr(message, f"{name}_value", values[name])

    def fill_any(self, message, levels):
        if self.rarely():
            message.type_url, message.value = "example.com/no.Such", b"\xff\x01"
            return
        name = self.rng.choice(PAYLOADS if levels > 0 else PAYLOADS[:1])
        descriptor = message.DESCRIPTOR.file.pool.FindMessageTypeByName(name)
        payload = message_factory.GetMessageClass(descriptor)()
        self.fill(payload, levels - 1)
        prefix = self.rng.choice(["type.googleapis.com/", "example.com/a/"])
        message.Pack(payload, prefix, deterministic=True)


def canonical(message):
    """Bytes that are the same for equal messages, NaN and the inside of Any included."""
    copy = type(message).FromString(type(message).SerializePartialToString(message))
    repack(copy)
    return type(copy).SerializePartialToString(copy, deterministic=True)


def repack(message):
    descriptor = type(message).DESCRIPTOR
    if descriptor.full_name == "google.protobuf.Any":
        try:
            payload = descriptor.file.pool.FindMessageTypeByName(message.TypeName())
        except KeyError:
            return
        message.value = canonical(
            message_factory.GetMessageClass(payload).FromString(message.value)
        )
        return
    for field, value in type(message).ListFields(message):
        if field.message_type:
            is_map = field.message_type.GetOptions().map_entry
            for child in value.values() if is_map else value if field.is_repeated else [value]:
                if hasattr(type(child), "DESCRIPTOR"):
                    repack(child)
