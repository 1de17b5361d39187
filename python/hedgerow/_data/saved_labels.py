"""Labels as JSON, so that loading them runs no code. pandas is imported only for its own types.

Text, integers, floats, bools and None stand as they are, a tuple is a list, and other types are
`{"type": name, "parts": [...]}`. A label of an unknown type is left in place: a pickle takes it,
and `save` refuses it.
"""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hedgerow._data.labels import Labels


class _Codec(NamedTuple):
    module: str
    #: From a label to the simpler labels that it is made of.
    parts: Callable[[Any], Any]
    #: From the class and the parts to the label.
    build: Callable[..., Any] = lambda kind, *parts: kind(*parts)


def _zone_name(time: Any) -> str | None:
    """zoneinfo's or pytz's. Without one, the offset is kept."""
    return getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)


def _in_zone(time: Any, zone: str | None) -> Any:
    from zoneinfo import ZoneInfo

    return time if zone is None else time.astimezone(ZoneInfo(zone))


def _from_iso(kind: Any, text: str, zone: str | None = None) -> Any:
    return _in_zone(kind.fromisoformat(text), zone)


_CODECS = {
    "bytes": _Codec("builtins", lambda data: [data.hex()], lambda kind, text: kind.fromhex(text)),
    "complex": _Codec("builtins", lambda number: [number.real, number.imag]),
    "frozenset": _Codec("builtins", lambda members: [tuple(members)]),
    "range": _Codec("builtins", lambda span: [span.start, span.stop, span.step]),
    "Decimal": _Codec("decimal", lambda number: [str(number)]),
    "Fraction": _Codec("fractions", lambda number: number.as_integer_ratio()),
    "UUID": _Codec("uuid", lambda identifier: [identifier.hex]),
    "date": _Codec("datetime", lambda date: [date.isoformat()], _from_iso),
    "time": _Codec("datetime", lambda time: [time.isoformat()], _from_iso),
    "datetime": _Codec("datetime", lambda time: [time.isoformat(), _zone_name(time)], _from_iso),
    "timedelta": _Codec("datetime", lambda span: [span.days, span.seconds, span.microseconds]),
    "Timestamp": _Codec(
        "pandas",
        lambda time: [time.isoformat(), time.unit, _zone_name(time)],
        lambda kind, text, unit, zone: _in_zone(kind(text).as_unit(unit), zone),
    ),
    "Timedelta": _Codec("pandas", lambda span: [span.to_timedelta64()]),
    "Period": _Codec(
        "pandas",
        lambda period: [period.ordinal, period.freqstr],
        lambda kind, ordinal, frequency: kind(ordinal=ordinal, freq=frequency),
    ),
    "Interval": _Codec("pandas", lambda interval: [interval.left, interval.right, interval.closed]),
    "NAType": _Codec("pandas.api.typing", lambda _: []),
    "NaTType": _Codec("pandas.api.typing", lambda _: [], lambda _: importlib.import_module("pandas").NaT),
    # Any NumPy scalar. `frombuffer` refuses to make objects.
    "generic": _Codec(
        "numpy",
        lambda scalar: [scalar.dtype.str, scalar.tobytes()],
        lambda _, dtype, data: np.frombuffer(data, dtype)[0],
    ),
}


def _encode(label: Any) -> Any:
    kind = np.generic if isinstance(label, np.generic) else type(label)
    if kind is tuple:
        return list(map(_encode, label))
    codec = _CODECS.get(kind.__name__)
    if codec is None or codec.module.partition(".")[0] != kind.__module__.partition(".")[0]:
        return label
    return {"type": kind.__name__, "parts": list(map(_encode, codec.parts(label)))}


def _decode(entry: Any) -> Any:
    if type(entry) is list:
        return tuple(map(_decode, entry))
    if type(entry) is not dict:
        return entry
    codec = _CODECS[entry["type"]]
    return codec.build(
        getattr(importlib.import_module(codec.module), entry["type"]), *_decode(entry["parts"])
    )


def encode_labels(labels: Labels | None) -> list[Any] | None:
    return None if labels is None else list(map(_encode, labels))


def decode_labels(entries: Any) -> Labels | None:
    return None if entries is None else tuple(map(_decode, entries))
