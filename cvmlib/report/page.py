"""What a page of the report is about: the published studies, or the user's own runs."""

from collections.abc import Callable
from typing import get_args

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.copies import without_leaked
from cvmlib.files import results_folder, runs_folder
from cvmlib.report import design, loss_tables, text
from cvmlib.report.text import Markdown, literal
from cvmlib.runs.publish import published_studies
from cvmlib.runs.results import Results
from cvmlib.runs.study import Question
from cvmlib.runs.survey import survey_runs

_HELD_OUT = {"test": "Test scores", "fold": "Out-of-fold scores", "valid": "Validation scores"}


class Page:
    """Each section takes the first study of its kind, all on the first study's dataset."""

    def __init__(self, studies: list[Results], how_to_fill: str, damaged: list[str]) -> None:
        self.how_to_fill, self.damaged, self.others = how_to_fill, damaged, []
        self.sections: dict[str, Analysis] = {}
        for results in studies:
            section, dataset = results.plan.study.section, results.plan.dataset
            analysis = Analysis(results, _split_of(results))
            same_data = all(
                a.dataset.fingerprint == dataset.fingerprint for a in self.sections.values()
            )
            if _can_fill(analysis) and same_data and section not in self.sections:
                self.sections[section] = analysis
                results = results.without(analysis.results.runs)
            self.others.append(results)
        self.losses, self.stager, self.oversampling, self.search, self.trials = map(
            self.sections.get, ("losses", "stager", "oversampling", "recipes", "search")
        )
        self.crop, self.imbalance, self.grouping, self.learning, self.devices = asked = [
            self.sections.get(name) for name in get_args(Question)
        ]
        self.questions = list(filter(None, asked))
        self.scored = list(filter(None, (self.stager, self.losses, self.oversampling, *asked)))
        """The studies that score the test images."""
        self.main = next(filter(None, (*self.scored, self.search, self.trials)), None)
        self.studies = [analysis.results for analysis in self.sections.values()]
        self.shipped: Results | None = None

    @classmethod
    def published(cls) -> "Page":
        folder = results_folder()
        studies = {k: without_leaked(each, folder) for k, each in published_studies(folder).items()}
        # It has a section of its own where it is on other data than the rest.
        shipped = studies.pop("shipped", None) if "formulation" in studies else None
        ordered = sorted(studies.values(), key=lambda results: results.plan.name != "formulation")
        page = cls(ordered, "Publish a study with `cvm publish`.", [])
        page.shipped = shipped
        return page

    @classmethod
    def own(cls) -> "Page":
        studies, damaged = survey_runs(runs_folder())
        return cls(studies, "Make runs with `make study` or with papermill.", damaged)

    def notice(self) -> Markdown:
        empty = f"There is no study to report yet. {self.how_to_fill}"
        status = design.status(self.studies) if self.studies else empty
        damaged = f"Left out as damaged: {', '.join(map(literal, self.damaged))}." * bool(
            self.damaged
        )
        return Markdown(
            f'::: {{.callout-note appearance="simple" icon=false}}\n{status} {damaged}\n:::'
        )

    def other_runs(self) -> Markdown:
        """A table for each other study, dataset or protocol."""
        tables: list[str] = []
        for results in self.others:
            for split, scores in _HELD_OUT.items():
                analysis, shared = Analysis(results, split), results.plan.study.settings
                if arms := list(analysis.results.runs):
                    settings = f", with {design.settings_list(shared)}" if shared else ""
                    name, source = literal(results.plan.name), design.source(analysis)
                    caption = text.sentences(
                        f"{scores} of *{name}*{settings}.", source, design.code_note(results)
                    )
                    rows = loss_tables.score_rows(analysis, arms, with_paper=False)
                    tables.append(text.table(rows, caption, f"other-{len(tables)}"))
                    results = results.without(arms)
        lead = "These runs differ in study, data, settings or code, and are never pooled."
        return text.blocks("## Other runs {.unnumbered}", lead, *tables) if tables else Markdown()


def _can_fill(analysis: Analysis) -> bool:
    """A question needs its reference, and something to compare with it."""
    arms, study = analysis.results.runs, analysis.study
    return study.reference in arms and len(arms) > 1 if study.is_question else bool(analysis.tasks)


def _split_of(results: Results) -> str:
    study = results.plan.study
    if study.section not in {"recipes", "search"}:
        return "test"
    return "fold" if study.settings_of(next(iter(study.arms))).folds else "valid"


def write(analysis: Analysis | None, *parts: Callable[[Analysis], str]) -> None:
    """Print these parts of the article, if the page has the study that they are about."""
    if analysis:
        print(text.blocks(*(part(analysis) for part in parts)), end="\n\n")


def only_if(condition: object) -> None:
    """Open a block of the article that is dropped unless the condition holds. `end()` closes it."""
    print(f"::::: {{.content-{'visible' if condition else 'hidden'}}}\n")


def end() -> None:
    print(":::::\n")
