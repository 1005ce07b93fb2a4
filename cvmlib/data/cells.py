"""Read stages, splits and the rest as people type them. What is unclear raises a ValueError."""

import math
import re
import unicodedata

_ROMAN = ("i", "ii", "iii", "iv", "v", "vi")
_STAGE = re.compile(
    r"(?:(?:cvms|cvm|cs|stage|s)[\s_.\-–]*)*(?:0?([1-6])(?:[.,]0+)?|(vi|iv|v|i{1,3}))"
)
_UNKNOWN = {"", "-", "–", "—", "?", ".", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_SPLITS = {
    "train": r"train(ing)?",
    "valid": r"val(id(ation)?)?|dev",
    "test": r"test(ing)?|hold[ -]?out",
}
_SEXES = {"female": r"f|female|woman|girl|w", "male": r"m|male|man|boy"}


def plain(text: str) -> str:
    """Without the differences of case, spacing and Unicode form that nobody means."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_unknown(text: str) -> bool:
    return plain(text) in _UNKNOWN


def stage(text: str) -> int:
    """From `3`, `3.0`, `CS3`, `cs 3`, `CVMS 3`, `CVM-S3` or `III`."""
    if not (match := _STAGE.fullmatch(plain(text))):
        raise ValueError(f"{text!r} is not a stage from 1 to 6" if text else "no stage is given")
    return int(match[1]) if match[1] else _ROMAN.index(match[2]) + 1


def reading(text: str) -> float:
    """A rater's stage. Often only some of the images are rated twice."""
    return math.nan if is_unknown(text) else stage(text)


def split(text: str) -> str:
    for name, spellings in _SPLITS.items():
        if re.fullmatch(f"({spellings})([ _-]?set)?", plain(text)):
            return name
    raise ValueError(f"{text!r} is not train, valid or test" if text else "no split is given")


def patient(text: str) -> str | None:
    """A spreadsheet may turn 007 into 7 or 7.0 in some rows, and that is still one patient."""
    if is_unknown(text):
        return None
    return without_zeros(plain(text)) or plain(text)


def without_zeros(text: str) -> str | None:
    """The digits of 007, 7 or 7.0, or None if this is no whole number."""
    number = re.fullmatch(r"0*(\d+)(\.0)?", text)
    return number[1] if number else None


def age(text: str, per_year: int = 1) -> float:
    """In years, from `12`, `12,5`, `12.5 years` or `12y 6m`."""
    if is_unknown(text):
        return math.nan
    pattern = r"(\d+(?:[.,]\d+)?) ?(?:y(?:ears?|rs?)?\.?,?(?: ?(\d+) ?m(?:o|onths?)?)?)?"
    if match := re.fullmatch(pattern, plain(text)):
        years = float(match[1].replace(",", ".")) / per_year + int(match[2] or 0) / 12
        if 0 < years <= 110:
            return years
    raise ValueError(f"{text!r} is not an age in {'years' if per_year == 1 else 'months'}")


def sex(text: str) -> str | None:
    """Codes such as 1 and 2 mean different things in different labs, so they stay as they are."""
    if is_unknown(text):
        return None
    names = (name for name, spellings in _SEXES.items() if re.fullmatch(spellings, plain(text)))
    return next(names, plain(text))


def device(text: str) -> str | None:
    return None if is_unknown(text) else " ".join(text.split())
