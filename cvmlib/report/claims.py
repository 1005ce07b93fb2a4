"""The opening table: each claim of the two papers, their figure, ours and the verdict."""

from collections.abc import Callable
from typing import NamedTuple

from cvmlib.analysis import claims
from cvmlib.analysis.arms import Analysis
from cvmlib.report import design, oversampling_findings, paper1, paper2, text
from cvmlib.report.page import Page
from cvmlib.report.text import Markdown, number, percent, span


class Claim(NamedTuple):
    paper: int
    statement: str
    theirs: str
    measure: str
    test: Callable[[Analysis], claims.Finding | None]


_SIX, _THREE = span(paper1.macro_f1("six")), span(paper1.macro_f1("three"))
_ACCURACY = {name: percent(share) for name, share in paper2.ACCURACY.items()}
CLAIMS = [
    Claim(
        1,
        "Three groups make a better model than six stages",
        f"Macro-F1 {_THREE}, against {_SIX} on another scale",
        "Mean gain over merged answers",
        claims.groups_beat_stages,
    ),
    Claim(
        1,
        "The choice among four losses does not matter",
        f"Kruskal–Wallis p = {number(paper1.KRUSKAL_WALLIS['Macro-F1'][1], 2)}",
        "Widest gap",
        claims.no_loss_wins,
    ),
    Claim(
        1,
        "All four losses beat guessing",
        f"Macro-F1 {_THREE}, against {number(1 / 3)}",
        "Smallest lead",
        claims.all_beat_guessing,
    ),
    Claim(
        2,
        "Validation after oversampling holds for new patients",
        f"{_ACCURACY['80/20']} on validation, {_ACCURACY['unseen']} on unseen images",
        "Balanced accuracy added by the leak",
        claims.validation_is_honest,
    ),
    Claim(
        2,
        "Oversampling makes a better model",
        f"Validation accuracy from {_ACCURACY['not oversampled']} to {_ACCURACY['80/20']}",
        "Gain on unseen images",
        claims.oversampling_helps,
    ),
    Claim(
        2,
        "A small custom network beats pretrained ones",
        f"Validation accuracy above {_ACCURACY['against pretrained']}, and lower for its rivals",
        "Smallest lead on unseen images",
        claims.own_network_wins,
    ),
]


def findings(page: Page) -> list[tuple[Claim, str, claims.Finding]]:
    """Each claim that the page's runs bear on, with any caveat on how they were trained."""
    studies = {1: [page.losses, page.crop], 2: [page.oversampling]}
    return [
        (claim, design.caveat(analysis) * (claim.paper == 1), finding)
        for claim in CLAIMS
        for analysis in studies[claim.paper]
        if analysis and (finding := claim.test(analysis))
    ]


def _among(losses: int) -> str:
    return f", {losses} loss{'es' * (losses > 1)}" * bool(losses)


def table(page: Page) -> Markdown:
    rows, shown = [], set()
    for claim, caveat, (effect, verdict, losses) in findings(page):
        is_new = claim not in shown
        shown.add(claim)
        statement = f"**Paper {claim.paper}.** {claim.statement}" if is_new else "…"
        ours = text.estimate(effect.estimate, signed=True) + "†" * (effect.estimate.among > 1)
        rows.append(
            {
                "Claim": statement + caveat,
                "Verdict": f"**{verdict}**",
                "Their figure": claim.theirs * is_new,
                "Ours": f"{claim.measure}{_among(losses)}: {ours}",
                "Seeds": effect.seeds,
            }
        )
    if not (rows and page.main):
        return Markdown()
    caption = (
        "The papers' claims. Our figures are differences in macro-F1 unless named, with 95% "
        "intervals and the seeds of the arm that has fewest. *On the crop*, the network sees only "
        "the vertebrae. A claim about several arms shows the comparison that favours it least, "
        "and † marks an interval widened for their number. "
        f"{design.source(page.main)}"
    )
    lead = text.sentences(
        "@tbl-claims puts each claim in our own words, in the form that a reader would act on, and "
        "@sec-statistics gives the rules for a verdict.",
        "Paper 1's own words are narrower: it calls three groups more tractable, and warns that "
        "finding no difference between losses does not prove them equivalent."
        * any(claim.paper == 1 for claim in shown),
        "Paper 2 reads its validation accuracy as good generalisation, but itself reports less on "
        "unseen images, and warns that copies can be memorised. Our verdicts on it rest on the "
        f"{oversampling_findings.network(page.oversampling)}."
        if page.oversampling and any(claim.paper == 2 for claim in shown)
        else "",
    )
    heading = "## The claims at a glance {.unnumbered}"
    return text.blocks(heading, lead, text.table(rows, caption, "claims"))
