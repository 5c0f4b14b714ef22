"""The dates of sitemaps and feeds, as sites really write them."""

import re
from datetime import UTC, datetime, timedelta, timezone
from email.utils import parsedate_to_datetime

_DAY = timedelta(days=1)
_WESTMOST = timezone(timedelta(hours=-12))
_DAY_FIRST = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})")
_NUMERIC = re.compile(
    r"(\d{4})(?:[-/.]?(\d\d?)(?:[-/.]?(\d\d?))?)?"
    r"(?:[T ]+(\d\d?):?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)?)?"
    r" ?(Z|UTC|GMT)?(?:([-+])(\d\d?):?(\d\d)?)?Z?",
    re.IGNORECASE | re.ASCII,
)
_UNIX_TIME = re.compile(r"(1\d{9})(\d{3})?", re.ASCII)


def latest_meaning(text: str) -> float | None:
    """The last moment that a date can stand for, since it may lack its time or its zone.

    Midnight counts as no time, for that is how generators write a bare date.
    """
    try:
        moment = _read(" ".join(text[:100].split()))
        if (moment.hour, moment.minute, moment.second) == (0, 0, 0):
            moment = moment.replace(tzinfo=_WESTMOST) + _DAY
        return moment.replace(tzinfo=moment.tzinfo or _WESTMOST).timestamp()
    except (ValueError, OverflowError):
        return None


def _read(text: str) -> datetime:
    if found := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(found[1]), UTC)
    found = _NUMERIC.fullmatch(_DAY_FIRST.sub(_year_first, text))
    if not found:
        return parsedate_to_datetime(text if ":" in text else f"{text} 00:00")
    year, month, day, hour, minute, second, utc, sign, hours, minutes = found.groups()
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    zone = timezone(-offset if sign == "-" else offset) if utc or sign else None
    time = int(hour or 0), int(minute or 0), int(second or 0)
    return datetime(int(year), int(month or 1), int(day or 1), *time, tzinfo=zone)


def _year_first(date: re.Match[str]) -> str:
    day, month, year = date.groups()
    is_american = int(month) > 12 or ("/" in date[0] and int(day) <= 12)
    return f"{year}-{day}-{month}" if is_american else f"{year}-{month}-{day}"
