"""Puts a PDF's Arabic and Hebrew in reading order, by where the characters are drawn.

A PDF holds glyphs in any order, and PDFium's guess depends on the program that wrote them.
"""

import ctypes
import math
import re
import sys
import unicodedata
from bisect import bisect
from collections import Counter
from itertools import groupby, pairwise
from typing import Any, NamedTuple

LETTER = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_SHAPED = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")  # a letter's form at one place in a word
# One letter for each glyph: Left, Right, Digit, Separator, Terminator (as "%") or Neutral.
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "CS": "S", "ES": "S", "ET": "T"}
_LEFT_TO_RIGHT = re.compile(r"D*L(?:[^R]*[LD])?|D(?:S?D)*T?")
_RIGHT_TO_LEFT = re.compile(r"R(?:[^L]*R)?")
_OPENING, _CLOSING = "([{", ")]}"
_STARTS_WORD = re.compile(r"(?<!\S)[)\]}](?=\w)")
_ENDS_WORD = re.compile(r"(?<=\S)[(\[{](?=[\s.,:;!?\u060c\u061b\u061f]|$)")
_LINE = re.compile("([^\r\n\x02\ufffe]+)([\r\n\x02\ufffe]*)")  # which may end at a hyphen
_WORD_GAP = 0.1  # of the line's tallest glyph
_SAME_LINE = 0.6  # of the font's size


class _Glyph(NamedTuple):
    text: str
    word: int  # PDFium knows where words end, though not always their order
    left: float
    bottom: float
    right: float
    top: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


def text_of(page: Any) -> str:
    """The text of one of PDFium's text pages."""
    from pypdfium2 import raw

    codes = (raw.FPDFText_GetUnicode(page, index) for index in range(page.count_chars()))
    text = "".join(chr(min(code, sys.maxunicode)) for code in codes)
    pieces: list[str | list[_Glyph]] = []
    last: list[_Glyph] = []
    last_baseline = 0.0
    for line in _LINE.finditer(text):
        letter = LETTER.search(text, *line.span())
        if not letter or math.cos(raw.FPDFText_GetCharAngle(page, letter.start())) < 0.5:
            pieces.append(line[0])
            last = []
            continue
        glyphs = _glyphs(page, text, *line.span(1))
        baseline, size = _baseline_and_size(page, letter.start())
        # A vowel mark often breaks a line for PDFium.
        if last and abs(baseline - last_baseline) < _SAME_LINE * size:
            last += glyphs
        else:
            last, last_baseline = glyphs, baseline
            pieces += [last, line[2]]
    ordered = (piece if isinstance(piece, str) else _in_reading_order(piece) for piece in pieces)
    return "".join(ordered).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _glyphs(page: Any, text: str, start: int, end: int) -> list[_Glyph]:
    glyphs, word = [], start
    for index in range(start, end):
        if text[index].isspace():
            word = index
        else:
            # PDFium may put a bracket on the wrong side of its space.
            own_word = index if text[index] in _OPENING + _CLOSING else word
            glyphs.append(_Glyph(text[index], own_word, *page.get_charbox(index, loose=True)))
    return glyphs


def _baseline_and_size(page: Any, index: int) -> tuple[float, float]:
    from pypdfium2 import raw

    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    raw.FPDFText_GetCharOrigin(page, index, x, y)
    raw.FPDFText_GetMatrix(page, index, matrix)
    return y.value, abs(raw.FPDFText_GetFontSize(page, index) * matrix.d)


def _in_reading_order(glyphs: list[_Glyph]) -> str:
    shown = _from_left_to_right(glyphs)
    directions = _directions(shown)
    words = Counter(direction for direction, _ in groupby(directions))
    if words["R"] >= words["L"]:
        read = _reversed(shown)
    else:
        read = shown
        for run in _RIGHT_TO_LEFT.finditer(directions):
            read[run.start() : run.end()] = _reversed(shown[run.start() : run.end()])
    text = _SHAPED.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), "".join(read))
    return _with_brackets_turned(text)


def _with_brackets_turned(text: str) -> str:
    """Some programs store a bracket's shape and some its meaning, so its place decides."""
    text = _STARTS_WORD.sub(lambda bracket: _OPENING[_CLOSING.index(bracket[0])], text)
    return _ENDS_WORD.sub(lambda bracket: _CLOSING[_OPENING.index(bracket[0])], text)


def _from_left_to_right(glyphs: list[_Glyph]) -> list[str]:
    """Each letter with the vowel marks over it, and a space for each gap."""
    letters = [glyph for glyph in glyphs if not unicodedata.combining(glyph.text)] or glyphs
    letters = sorted(letters, key=lambda glyph: glyph.middle)
    texts = [glyph.text for glyph in letters]
    middles = [glyph.middle for glyph in letters]
    for mark in glyphs if len(letters) < len(glyphs) else ():
        if unicodedata.combining(mark.text):
            index = max(bisect(middles, mark.middle) - 1, 0)
            if index + 1 < len(letters) and mark.middle >= letters[index].right:
                index += 1
            texts[index] += mark.text
    shown = texts[:1]
    least_gap = _WORD_GAP * max(glyph.top - glyph.bottom for glyph in letters)
    for (last, glyph), text in zip(pairwise(letters), texts[1:], strict=True):
        if glyph.word != last.word and glyph.left - last.right > least_gap:
            shown.append(" ")
        shown.append(text)
    return shown


def _directions(shown: list[str]) -> str:
    return "".join(_DIRECTIONS.get(unicodedata.bidirectional(text[0]), "N") for text in shown)


def _reversed(shown: list[str]) -> list[str]:
    """From right to left, but for the numbers and Latin words in it."""
    read = list(shown)
    for run in _LEFT_TO_RIGHT.finditer(_directions(shown)):
        read[run.start() : run.end()] = reversed(shown[run.start() : run.end()])
    read.reverse()
    return read
