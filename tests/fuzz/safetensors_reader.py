"""Fuzzes safetensors. An input is a header, a line end and the elements; or else a whole file."""

import contextlib
import json
import random

import atheris
from _harness import fuzz, load, samples, saved


def target(data):
    header, split, elements = data.partition(b"\n")
    load(len(header).to_bytes(8, "little") + header + elements if split else data)


ODD = [None, True, -1, 0, 1, 2, 2**40, 2**63, 0.5, "", "BOOL", "I32", "I64", "F64", "C64", [], {}]


def parts(item):
    """Yield each container and key below `item`."""
    keys = item if isinstance(item, dict) else range(len(item)) if isinstance(item, list) else ()
    for key in keys:
        yield item, key
        yield from parts(item[key])


def changed(text, chance):
    """Return JSON with one value replaced or removed; the structure is JSON within JSON."""
    found = list(parts(tree := json.loads(text)))
    (holder, key), (other, other_key) = chance.choice(found), chance.choice(found)
    if key == "structure":
        holder[key] = changed(holder[key], chance)
    elif chance.random() < 0.1:
        del holder[key]
    else:
        holder[key] = chance.choice([chance.choice(ODD), json.loads(json.dumps(other[other_key]))])
    return json.dumps(tree)


def mutate(data, max_size, seed):
    """Changes of single bytes seldom leave JSON whole, so half of the changes are of values."""
    header, split, elements = data.partition(b"\n")
    if seed % 2:
        with contextlib.suppress(ValueError, TypeError, IndexError, RecursionError):
            return (changed(header, random.Random(seed)).encode() + split + elements)[:max_size]
    return atheris.Mutate(data, max_size)


def seeds():
    for obj in samples():
        yield (content := saved(obj, "x"))
        end = 8 + int.from_bytes(content[:8], "little")
        yield content[8:end] + b"\n" + content[end:]
    for code in ("U16", "U64", "C64", "F8_E4M3"):
        size = 2 if code == "U16" else 8
        entry = {"dtype": code, "shape": [1, 1], "data_offsets": [0, size]}
        yield json.dumps({"x": entry}).encode() + b"\n" + bytes(size)


fuzz(target, seeds(), custom_mutator=mutate)
