"""Say what each column of a sheet is. Where two readings are possible, the user says."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from cvmlib.data import cells
from cvmlib.errors import InputError, unknown

type Named = Mapping[str, str | None]
"""For a role, the header that the user gave it, or None if no column has that role."""

_PICTURE = "(image|img|radiograph|cephalogram|ceph|xray|scan)"
_NUMBER = "(id|no|nr|num|number|code|ref|identifier|key)"
_STAGE = "(cvms?(stage)?|cs|(cervical)?(vertebral)?(maturation)?stage)"
_RATER = "(rater|reader|observer|examiner)"
_AGREED = f"(final|consensus|reference){_STAGE}|consensus"
_PATIENT = f"(patient|pat|pt|subject|participant|person){_NUMBER}?|pid|mrn"
_VAGUE = ["label|final|reference", "class"]
# Headers are matched without case, spaces or punctuation. An earlier pattern beats a later one.
ROLES = {
    "file": [
        f"({_PICTURE}|file|relative|full)?path",
        f"{_PICTURE}?file(name)?",
        f"{_PICTURE}(name)?",
        f"({_PICTURE}|file){_NUMBER}",
        "id",
        "name",
    ],
    "stage": [_AGREED, f"{_STAGE}(label|score|grade)?", _VAGUE[0]],
    "first_rater": [f"{_STAGE}?({_RATER}[1a]|(first|1st){_RATER}){_STAGE}?|{_STAGE}1"],
    "second_rater": [
        f"{_STAGE}?({_RATER}[2b]|(second|2nd){_RATER}){_STAGE}?|{_STAGE}2|second{_STAGE}"
    ],
    "patient": [
        f"(patient|pat|pt|subject|participant|person){_NUMBER}|pid|mrn",
        "patient|subject|participant|person",
        f"patientname|case{_NUMBER}?",
    ],
    "split": ["(data|traintest)?split|partition|subset|set|train(val|valid)?test"],
    "device": ["(xray)?(device|machine|scanner)(name|model|id)?"],
    "age": ["(patient|chronological)?age((in)?(years?|yrs?|y))?"],
    "months": ["(patient|chronological)?age(in)?(months?|mths?|mos?|m)"],
    "sex": ["(patient)?(sex|gender)"],
    "staged_by": ["stagedby", "(labell?ed|rated)by|(stage|label)source"],
    "saw_model": ["sawmodel"],
}
# Beside a column of files, an id or a name that repeats is a patient's.
_USUAL_FOR_A_PATIENT = re.compile("|".join([*ROLES["patient"], "id|name"]))
_OF_PREDICT = re.compile("pcs[1-6]|stage(low|high)|maybeatpeak")
# These only ever raise a question.
_HINTS_AT_A_STAGE = re.compile(r"cvm|stag|matur|vertebr|baccetti|hassel|lamparski|\bcs")
_HINTS_AT_A_PATIENT = re.compile(
    f".*(patient|subject|participant|child|mrn).*|(pt|case|(first|last|sur|full|family)name).*"
    f"|(chart|record|hospital|study|unique|anon|clinic)?{_NUMBER}"
)


def ask(doubt: str, role: str) -> str:
    may_lack = role not in {"file", "stage", "staged_by"}
    none = f", or `--column {role}=` if there is none" if may_lack else ""
    return (
        f'{doubt} Name the column with `--column {role}="HEADER"`{none} (`--external-column` for '
        "an external sheet; `columns` or `external_columns` in a params file or notebook)."
    )


def checked_names(given: object) -> object:
    """From a mapping, or from the command line's `role=header`."""
    if isinstance(given, str | list):
        texts = [given] if isinstance(given, str) else list(map(str, given))
        if wrong := [text for text in texts if "=" not in text]:
            raise ValueError(f"{wrong[0]!r} should be like stage=HEADER")
        given = dict(text.split("=", 1) for text in texts)
    if not isinstance(given, dict):
        return given
    named = {
        str(role).strip(): None if cells.is_unknown(str(header)) else header
        for role, header in given.items()
    }
    for role, header in named.items():
        if role not in ROLES:
            raise ValueError(unknown("kind of column", role, ROLES))
        if header is None and role in {"file", "stage"}:
            raise ValueError(f"a sheet must have a {role} column")
        if header is None and role == "staged_by":
            raise ValueError("staged_by cannot be set aside: a model's stages are no labels")
    return named


def find_roles(header: list[str], rows: Sequence[list[str]], named: Named) -> dict[str, int] | None:
    """Each role's position, or None if this is no row of headers."""
    names = [re.sub(r"\((1.6|i.vi|m/f|f/m)\)|[\W_]", "", cells.plain(cell)) for cell in header]
    typed = list(map(cells.plain, header))
    found = {
        role: [k for k, text in enumerate(typed) if text == cells.plain(wanted)]
        for role, wanted in named.items()
        if wanted
    }
    taken = {k for places in found.values() for k in places}
    free = {k: name for k, name in enumerate(names) if k not in taken}
    for role in (role for role in ROLES if role not in named):
        if places := _places(ROLES[role], free):
            found[role] = places
    if "stage" not in found and "first_rater" in found:
        found["stage"] = found.pop("first_rater")
    found.setdefault("stage", _places(_VAGUE, free))
    if not (found.get("file") and found["stage"]):
        return None
    for role, places in found.items():
        if not places:
            raise InputError(unknown(f"{role} column", named[role], filter(None, header)))
        if len(places) > 1:
            raise _doubt(role, header, places)
    columns = {role: places[0] for role, places in found.items()}
    _refuse_predictions(columns, header, names)
    values = [[row[k] if k < len(row) else "" for row in rows] for k in range(len(header))]
    rest = [k for k in free if k not in columns.values()]
    if "stage" not in named and (rivals := _other_stages(columns, rest, names, typed, values)):
        raise _doubt("stage", header, [columns["stage"], *rivals])
    if "patient" not in named and (places := _patients(columns, rest, names, values)):
        if len(places) > 1 or not _USUAL_FOR_A_PATIENT.fullmatch(names[places[0]]):
            raise _doubt("patient", header, places)
        columns["patient"] = places[0]
    return columns


def _refuse_predictions(columns: dict[str, int], header: list[str], names: list[str]) -> None:
    """A table of `cvm predict` may gain a column of labels, but its own stages are none."""
    if not any(map(_OF_PREDICT.fullmatch, names)):
        return
    for role in ("stage", "first_rater", "second_rater"):
        if role in columns and re.fullmatch("stage(low|high)?", names[columns[role]]):
            doubt = (
                f"{header[columns[role]]!r} holds a model's stages from `cvm predict`, which are "
                "no labels. Check them on the page of `cvm predict --report`, and give the sheet "
                "that it saves. Or put a person's stages in a column with another header."
            )
            raise InputError(ask(doubt, role))


def _places(patterns: list[str], names: dict[int, str]) -> list[int]:
    for pattern in patterns:
        if places := [k for k, name in names.items() if re.fullmatch(pattern, name)]:
            return places
    return []


def _doubt(role: str, header: list[str], places: list[int]) -> InputError:
    rivals = " or ".join(repr(header[place]) for place in places)
    return InputError(ask(f"{rivals} could be the {role}.", role))


def _stages_in(texts: list[str]) -> list[int]:
    stages = []
    for text in texts:
        with suppress(ValueError):
            stages.append(cells.stage(text))
    return stages


def _other_stages(
    columns: dict[str, int],
    rest: list[int],
    names: list[str],
    typed: list[str],
    values: list[list[str]],
) -> list[int]:
    """Columns that hold stages, and have as good a claim as the one that was found."""
    name = names[columns["stage"]]
    if re.fullmatch(_AGREED, name):
        return []
    is_plain = re.fullmatch(ROLES["stage"][1], name)
    rivals = []
    for k in rest:
        filled = [cells.plain(text) for text in values[k] if not cells.is_unknown(text)]
        if 2 * len(stages := _stages_in(filled)) > len(filled):
            is_hinted = _HINTS_AT_A_STAGE.search(f"{typed[k]} {filled[0]}")
            if is_hinted or (not is_plain and max(stages) > 3):
                rivals.append(k)
    return rivals


def scale_doubt(header: str, texts: list[str], is_named: bool) -> str:
    """Why these may not be stages of the six-stage scale, or nothing."""
    highest = max(_stages_in(texts), default=6)
    spelling = cells.plain(" ".join(texts))
    if highest < 6 and "cvms" in spelling:
        return (
            "stages are written as CVMS, and none is the sixth, as on the five-stage scale. Write "
            "them as CS1 to CS6. On that scale, I is CS1 or CS2, and II to V are CS3 to CS6."
        )
    if highest == 6 or is_named or "cs" in spelling:
        return ""
    if highest <= 3 and not _HINTS_AT_A_STAGE.search(cells.plain(header)):
        return ask(f"{header!r} has nothing above 3, so it may be Angle's class.", "stage")
    if "cvms" in cells.plain(header).replace("cvmstage", "") or re.search(r"\b[iv]+\b", spelling):
        doubt = f"{header!r} has no stage VI, so it may be on the five-stage scale, CVMS I to V."
        return ask(f"{doubt} If so, convert it. If not:", "stage")
    return ""


def _patients(
    columns: dict[str, int], rest: list[int], names: list[str], values: list[list[str]]
) -> list[int]:
    """The patient's column, then any other that joins rows which that one keeps apart."""

    def joins(rival: int, chosen: int) -> bool:
        pairs = zip(values[rival], values[chosen], strict=True)
        known = {(cells.patient(a), cells.patient(b)) for a, b in pairs if not cells.is_unknown(a)}
        return len(dict(known)) < len(known)

    chosen = columns.get("patient", columns["file"])
    is_sure = re.fullmatch(_PATIENT, names[chosen])
    rivals = [
        k
        for k in rest
        if _USUAL_FOR_A_PATIENT.fullmatch(names[k])
        or (not is_sure and _HINTS_AT_A_PATIENT.fullmatch(names[k]))
        if joins(k, chosen)
    ]
    if "patient" in columns:
        return [chosen, *rivals]
    return rivals[:1] + [k for k in rivals[1:] if joins(k, rivals[0]) or joins(rivals[0], k)]
