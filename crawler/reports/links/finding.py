"""One link that the link check has found fault with."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Verdict = Literal["broken", "soft-404", "missing-anchor", "untested", "redirect"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
FAULTS: tuple[Verdict, ...] = ("broken", "soft-404", "missing-anchor")  # these fail a check


@dataclass
class Finding:
    verdict: Verdict
    url: str
    reason: str
    chain: list[str] = field(default_factory=list)  # where it redirects to, hop by hop
    pages: list[str] = field(default_factory=list)  # none for a seed
    texts: list[str] = field(default_factory=list)  # of the link on each page; empty if unknown
