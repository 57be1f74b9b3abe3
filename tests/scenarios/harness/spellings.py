"""Seeded ways to respell a request, each of which fools some parser.

STINTD_SPELLINGS multiplies how many are tried, and STINTD_SEED chooses others.
"""
import os
import random
import re
from collections.abc import Callable, Iterator, Sequence

FILLER = "z=1&" * 1000


def _escape(rng: random.Random, text: str) -> str:
    places = [found.start() for found in re.finditer(r"%\w\w|\w", text) if len(found[0]) == 1]
    if not places:
        return text
    at = rng.choice(places)
    return text[:at] + rng.choice(["%{:02x}", "%{:02X}", "%u{:04x}"]).format(ord(text[at])) \
        + text[at + 1:]


def _respell_pair(rng: random.Random, pair: str) -> str:
    name, _, value = pair.partition("=")
    return rng.choice([
        _escape(rng, pair), _escape(rng, pair), f"{name}&{value}", f"={pair}", f"%00={pair}",
        f"+{pair}", f"{name}%00z={value}", f"{name}[]={value}", f"{name}[{value}]=1",
        f"{name}={value.swapcase()}", f"{pair}%00z", f"{pair};z", f"{pair}+", f"z=;{pair}",
        f"z&{pair}", f"{name}{'[z]' * 65}=1", f"{name}=/{value}", f"{pair}/", f"{name}=+{value}"])


def query(rng: random.Random, text: str, decoys: Sequence[str]) -> str:
    """`decoys` are pairs to mix in, such as the cheap values of the same parameters."""
    pairs = [pair for pair in re.split("[&;]", text) if pair]
    for _ in range(rng.randint(0, 2)):
        pairs.insert(rng.randint(0, len(pairs)), rng.choice(decoys))
    for _ in range(rng.randint(0, 2) if pairs else 0):
        at = rng.randrange(len(pairs))
        pairs[at] = _respell_pair(rng, pairs[at])
    if pairs and rng.random() < 0.05:
        at = rng.randrange(len(pairs))
        pairs[at] = FILLER + pairs[at]
    return "".join(rng.choice(["&"] * 8 + [";", "&&"]) + pair for pair in pairs)[1:]


def path(rng: random.Random, text: str) -> str:
    slash = rng.choice([found.start() for found in re.finditer("/", text)])
    last = text.rstrip("/").rpartition("/")[2]
    return rng.choice([
        text, text, text, text, _escape(rng, text), text + "/", text + "/../z", text + "/../../z",
        text + "%23/../z", text + "/%2e%2e/z", text + "%3Fz", text + ";z", f"{text}/../{last}",
        *(text[:slash] + other + text[slash + 1:] for other in ["//", "/./", "/z/../", "%2F"])])


def cookies(rng: random.Random, name: str, values: Sequence[str]) -> str:
    def one() -> str:
        value = rng.choice(values)
        return rng.choice([
            f"{name}={value}", f"{name}={value}", _escape(rng, f"{name}={value}"), name,
            f"{name} ={value}", f"{name}[z]={value}", f'{name}="{value}"', f"z=1,{name}={value}",
            f"{name}={value},z", f"{name}={value}&z", f"+{name}={value}", f"{name}%00z={value}"])

    return rng.choice(["; ", ";", ", "]).join(one() for _ in range(rng.randint(1, 3)))


def generate(count: int, make: Callable[[random.Random], str]) -> Iterator[str]:
    rng = random.Random(os.environ.get("STINTD_SEED", "1"))
    return (make(rng) for _ in range(count * int(os.environ.get("STINTD_SPELLINGS", "1"))))


def targets(count: int, target: str, decoys: Sequence[str]) -> Iterator[str]:
    before, _, after = target.partition("?")
    return generate(count, lambda rng: f"{path(rng, before)}?{query(rng, after, decoys)}")
