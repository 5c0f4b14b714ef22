"""What a browser makes of an input's `value` attribute, by the input's type."""

import re
from collections.abc import Mapping
from decimal import ROUND_FLOOR, Decimal

_NUMBER = r"-?([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?"
_MONTH = "[0-9]{4,}-(0[1-9]|1[0-2])"
_DATE = f"{_MONTH}-(0[1-9]|[12][0-9]|3[01])"
_TIME = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,3})?)?"
_FORMATS = {
    "number": _NUMBER,
    "month": _MONTH,
    "date": _DATE,
    "time": _TIME,
    "datetime-local": f"{_DATE}[T ]{_TIME}",
    "week": "[0-9]{4,}-W(0[1-9]|[1-4][0-9]|5[0-3])",
}
_SPACE = " \t\f"


def sanitized(kind: str, attributes: Mapping[str, str]) -> str:
    value = attributes.get("value", "")
    if kind in ("hidden", "submit", "image"):
        return value
    if kind == "file":
        return ""
    if kind in _FORMATS:
        return value.replace(" ", "T") if re.fullmatch(_FORMATS[kind], value) else ""
    if kind == "color":
        return value.lower() if re.fullmatch("#[0-9a-fA-F]{6}", value) else "#000000"
    if kind == "range":
        return _in_range(attributes)
    value = re.sub("[\r\n]", "", value)
    if kind == "email" and "multiple" in attributes:
        return ",".join(address.strip(_SPACE) for address in value.split(","))
    return value.strip(_SPACE) if kind in ("email", "url") else value


def _in_range(attributes: Mapping[str, str]) -> str:
    """A slider stands in its middle unless it has a value, and always on a step."""

    def number(name: str, default: Decimal) -> Decimal:
        text = attributes.get(name, "")
        return Decimal(text) if len(text) < 100 and re.fullmatch(_NUMBER, text) else default

    low = number("min", Decimal(0))
    high = max(low, number("max", Decimal(100)))
    value = min(max(number("value", (low + high) / 2), low), high)
    if attributes.get("step", "").lower() != "any":
        step = max(number("step", Decimal(1)), Decimal(0)) or Decimal(1)
        base = number("min", number("value", Decimal(0)))
        steps = ((value - base) / step + Decimal("0.5")).to_integral_value(ROUND_FLOOR)
        value = base + steps * step
        if value > high:
            value -= step
    return f"{value.normalize():f}"
