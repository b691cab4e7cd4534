"""Times works in turns, and prints the figures as Markdown."""

import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal


def medians(works: Sequence[Callable[[], object]], digest: Callable[..., object], rounds: int = 5) -> list[float]:
    """In milliseconds, of rounds in which the works take turns. Their first answers, not timed, must agree."""
    agree([digest(work()) for work in works])
    times = [[milliseconds(work) for work in works] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def agree(answers: Sequence[object]) -> None:
    if any(answer != answers[0] for answer in answers):
        sys.exit(f"the answers differ: {str(answers)[:2000]}")


def rounded(rows: Iterable[Iterable[object]]) -> list[list[object]]:
    """Cells as text, and numbers to four places, on which all systems agree."""
    cells = [[str(cell) for cell in row] for row in rows]
    return [[round(Decimal(cell), 4) if re.fullmatch(r"-?\d+\.?\d*", cell) else cell for cell in row] for row in cells]


def heading(*titles: str) -> None:
    print()
    line(*titles)
    line("---", *["---:"] * (len(titles) - 1))


def line(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def met(is_met: bool) -> str:
    return "yes" if is_met else "**no**"
