"""The names that files give to units, as micrometres and as minutes."""

_LENGTHS = {
    1e-4: "å angstrom",
    1e-3: "nm nanometer nanometre",
    # ImageJ escapes the micro sign, and other programs garble it.
    1.0: "um µm μm \\u00b5m \ufffdm ?m âµm micron micrometer micrometre",
    1e3: "mm millimeter millimetre",
    1e4: "cm centimeter centimetre",
    1e6: "m meter metre",
}
_TIMES = {
    1 / 60_000: "ms msec millisecond",
    1 / 60: "s sec second",
    1.0: "min minute",
    60.0: "h hr hour hpf",
    1440.0: "d day",
}


def micrometres(unit: object) -> float | None:
    """Return the length of `unit` in µm, or None for pixels and for what is no length."""
    return _look_up(unit, _LENGTHS)


def minutes(unit: object) -> float | None:
    """Return the duration of `unit` in minutes, or None for frames and for what is no time."""
    return _look_up(unit, _TIMES)


def _look_up(unit: object, sizes: dict[float, str]) -> float | None:
    name = str(unit).strip("()[] ").lower()
    spellings = {name, name.removesuffix("s")} if len(name) > 2 else {name}
    return next((size for size, names in sizes.items() if spellings & set(names.split())), None)
