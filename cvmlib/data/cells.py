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
_NUMBER = r"\d+(?:[.,]\d+)?(?:e[+-]?\d+)?"
_MONTHS = r"m(?:os?|onths?)?"
_YOUNGEST, _OLDEST = 1, 110
_SEXES = {"female": r"f|female|woman|girl|w", "male": r"m|male|man|boy"}
_NO_PERSON = r"(the )?(model|ai|network|stager|cvm predict)|nobody"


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
    """P017, p-17 and P 017 are one patient, and so are 007, 7 and 7.0. But 1-11 is not 11-1."""
    if is_unknown(text):
        return None
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", plain(text)))
    parts = re.findall(r"\d+|[^\d\s_.,;:/\\#'’()\-‐‑–—]", without_zeros(letters) or letters)
    joined = "-".join(without_zeros(part) or part for part in parts)
    return re.sub(r"(?<!\d)-|-(?!\d)", "", joined) or letters


def without_zeros(text: str) -> str | None:
    """The digits of 007, 7 or 7.0, or None if this is no whole number."""
    number = re.fullmatch(r"0*(\d+)(\.0)?", text)
    return number[1] if number else None


def age(text: str) -> float:
    """In years, from `12`, `12,5`, `1.25E+01`, `12.5 years` or `12y 6m`."""
    if is_unknown(text):
        return math.nan
    pattern = rf"({_NUMBER}) ?(?:y(?:ears?|rs?)?\.?,?(?: ?(\d+) ?{_MONTHS})?)?"
    if match := re.fullmatch(pattern, plain(text)):
        years = float(match[1].replace(",", ".")) + int(match[2] or 0) / 12
        if _YOUNGEST <= years <= _OLDEST:
            return years
    raise ValueError(f"{text!r} is not an age in years")


def months(text: str) -> float:
    if is_unknown(text):
        return math.nan
    if match := re.fullmatch(f"({_NUMBER}) ?(?:{_MONTHS})?", plain(text)):
        return float(match[1].replace(",", "."))
    raise ValueError(f"{text!r} is not a number of months")


def whole_age(years: float, in_months: float) -> float:
    """Beside the years, months are either the rest of the age or all of it."""
    if math.isnan(in_months):
        return years
    if in_months < 12 and years.is_integer():
        return years + in_months / 12
    if _YOUNGEST <= in_months / 12 <= _OLDEST and not abs(in_months / 12 - years) >= 1:
        return in_months / 12
    beside = "" if math.isnan(years) else f" beside {years:g} years"
    raise ValueError(f"{in_months:g} months{beside} is not an age")


def sex(text: str) -> str | None:
    """Codes such as 1 and 2 mean different things in different labs, so they stay as they are."""
    if is_unknown(text):
        return None
    names = (name for name, spellings in _SEXES.items() if re.fullmatch(spellings, plain(text)))
    return next(names, plain(text))


def device(text: str) -> str | None:
    return None if is_unknown(text) else " ".join(text.split())


def staged_by(text: str) -> bool:
    """Whether a person gave the stage. Labs write their raters' names here, or nothing."""
    return not re.fullmatch(_NO_PERSON, plain(text))


def saw_model(text: str) -> bool:
    return not (is_unknown(text) or plain(text) in {"no", "n", "false", "0"})
