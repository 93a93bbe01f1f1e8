"""Names as people type them, and a user's text made safe to show.

Stray spaces, letter case and Unicode forms make no difference to a name.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from causalrep.core.config import suggest
from causalrep.core.errors import DataError

# Nothing that is stored may name a value that fewer training rows, or patients, share. It is the
# usual smallest cell of a published table of health statistics.
FEWEST_SHARING = 5

# Only these are folded. All of NFKC would also make 10² the same as 102.
OTHER_WIDTHS = re.compile("[\uff01-\uffee]+")
INVISIBLE = re.compile("[\u200b\ufeff]")
WHOLE_WITH_POINT = re.compile(r"-?(?:0|[1-9]\d*)\.0")
# Control characters, marks that reorder text, and the stand-ins for bytes that are not UTF-8.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def tidy(name: object) -> str:
    """Return the name with composed accents, and with single spaces between its words only."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def caseless(name: object) -> str:
    """Return the tidy name in lower case."""
    return tidy(name).casefold()


def key(name: object) -> str:
    """Return text that is equal for two spellings of one name.

    Spaces, letter case, full-width letters and the `.0` of a whole number make no difference.

    Examples
    --------
    >>> key(" Ｈome"), key("3.0"), key("03")
    ('home', '3', '03')
    """
    text = str(name)
    if not text.isascii():
        text = OTHER_WIDTHS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        text = INVISIBLE.sub("", text)
    text = caseless(text)
    return text.removesuffix(".0") if WHOLE_WITH_POINT.fullmatch(text) else text


def natural(name: str) -> tuple[list[str | float], str]:
    """Return a key that sorts the numbers within names by their value.

    Examples
    --------
    >>> sorted(["site 10", "site 2", "site 1.5"], key=natural)
    ['site 1.5', 'site 2', 'site 10']
    """
    parts = re.split(r"(\d+(?:\.\d+)?)", name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], name


def spellings(names: Iterable[object]) -> dict[str, str]:
    """Return the commonest spelling of each name by its key, in the order of the keys."""
    counts = Counter(map(tidy, names))
    rarest_first = sorted(counts, key=lambda name: (counts[name], name))
    commonest = {key(name): name for name in rarest_first}
    return dict(sorted(commonest.items()))


def match_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Return the known name that each of `names` means, leaving out those that mean none.

    An exact match comes before another spelling.
    """
    known = list(known)
    exact = set(known)
    matched = {name: name for name in names}
    if exact.issuperset(matched):
        return matched
    by_key = {key(name): name for name in reversed(known)}
    return {
        name: name if name in exact else by_key[key(name)]
        for name in matched
        if name in exact or key(name) in by_key
    }


def find_name(name: object, known: Iterable[str], kind: str) -> str:
    """Return the known name that is meant, or refuse it as an unknown `kind`, such as "column"."""
    known = list(known)
    matched = match_names([str(name)], known)
    if not matched:
        raise DataError(f"There is no {kind} '{name}'. {suggest(name, known)}")
    return matched[str(name)]


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    is_number = re.fullmatch(r"[+-]?\d+(\.\d+)?", text)
    return f"'{text}" if is_formula and not is_number else text


def printable(text: str) -> str:
    r"""Return the text with each character that could act on a terminal written as its escape.

    Examples
    --------
    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def first_few(items: Sequence[str], most: int) -> str:
    """Join at most `most` items, and say how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def quoted(names: Iterable[object], most: int = 5) -> str:
    """Join the first few names, each in quotes."""
    return first_few([f"'{name}'" for name in names], most)
