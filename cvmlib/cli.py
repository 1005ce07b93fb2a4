"""The `cvm` command. Imports wait until a command runs, so that help is instant."""

import io
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cvmlib.errors import InputError
from cvmlib.files import require_project, runs_folder
from cvmlib.startup import quick_imports

app = typer.Typer(
    help="A reproducible study of cervical vertebral maturation staging.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Params = Annotated[Path, Argument(help="The study's YAML file, such as params/demo.yml.")]
Data = Annotated[
    str | None, Option(help="phantom, aariz, a sheet or a folder. [default: the file's]")
]
Column = Annotated[
    list[str] | None,
    Option(
        metavar="ROLE=HEADER",
        help='Name a column of the sheet, as in stage="Stage (Dr K)". patient= says that there is '
        "none. Repeat it for several.",
    ),
]
LeaveOutUnfit = Annotated[
    bool,
    Option("--leave-out-unfit", help="Leave out blank, turned, negative and unrecognised images."),
]
KeepUnrecognised = Annotated[
    bool, Option("--keep-unrecognised", help="Use images that are not recognised as cephalograms.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Model = Annotated[Path | None, Option(help="A file from `cvm build`. [default: the shipped one]")]
External = Annotated[str | None, Option(help="A second dataset, only to be scored.")]
ExternalColumn = Annotated[
    list[str] | None, Option(metavar="ROLE=HEADER", help="The same, for the external sheet.")
]
Runs = Annotated[Path | None, Option(help="The folder of stored runs. [default: runs]")]


@app.command()
def init(folder: Annotated[Path, Argument(help="A new or existing folder.")]) -> None:
    """Write the notebooks, params and report sources of a study of your own."""
    from cvmlib.template import create_study

    create_study(folder)
    print(f"Made a study in {folder}. In that folder, try:")
    print("  cvm study                                       a demo on synthetic images")
    print("  cvm study params/stager.yml --data labels.xlsx  your own radiographs")


@app.command()
def fetch() -> None:
    """Download the Aariz dataset (2.1 GB) into data/, once."""
    from cvmlib.data.download import fetch_aariz

    print(fetch_aariz())


@app.command()
def study(
    params: Annotated[
        list[Path] | None, Argument(help="One or more YAML files. [default: params/demo.yml]")
    ] = None,
    data: Data = None,
    external: External = None,
    column: Column = None,
    external_column: ExternalColumn = None,
    leave_out_unfit: LeaveOutUnfit = False,
    keep_unrecognised: KeepUnrecognised = False,
    seeds: Annotated[list[str] | None, Option(help="Only these seeds: 0,1 or 0-3.")] = None,
    arms: Annotated[list[str] | None, Option(help="Only these arms: ce,focal.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="Runs at a time. [default: one a core]")] = None,
    device: Device = "auto",
    profile: Annotated[str | None, Option(help="Submit the runs to a cluster: slurm.")] = None,
    runs: Runs = None,
    dry_run: Annotated[bool, Option("--dry-run", "-n", help="List what would be trained.")] = False,
    reuse_published: Annotated[
        bool, Option("--reuse-published", help="Count published runs as done.")
    ] = False,
    render: Annotated[bool, Option(help="Render the report afterwards.")] = True,
) -> None:
    """Train a study's missing runs, then render its report."""
    from cvmlib.runs.workflow import Options, check_study, run_study

    folder, params = runs_folder(runs), params or [require_project() / "params" / "demo.yml"]
    subset = _seeds(seeds), _items(arms)
    choice = {
        "data": data,
        "external": external,
        "columns": column,
        "external_columns": external_column,
        "leave_out_unfit": leave_out_unfit,
        "keep_unrecognised": keep_unrecognised,
    }
    options = Options(choice, *subset, jobs, profile, dry_run, reuse_published, device)
    # A mistake in the last file should not show only after the first has trained for hours.
    studies = [check_study(path, options) for path in params]
    failed = [job for checked in studies for job in run_study(checked, folder)]
    for job in failed:
        print(f"Failed: {job}. Its notebook is {job.notebook(folder)}", file=sys.stderr)
    if render and not dry_run:
        from cvmlib.report.render import render_own_runs

        print(f"Report: {render_own_runs(folder)}")
    raise typer.Exit(1 if failed else 0)


@app.command()
def report(runs: Runs = None) -> None:
    """Write your report as a page and for Word, with every figure and table as a file."""
    from cvmlib.report.render import render_own_runs

    page = render_own_runs(runs_folder(runs), export=True)
    print(f"Report: {page}", f"For Word: {page.with_suffix('.docx')}", sep="\n")
    print(f"Figures and tables: {page.with_name('own-figures-and-tables')}")


@app.command()
def publish(params: Params, runs: Runs = None) -> None:
    """Add a study's finished runs to reports/results/."""
    from cvmlib.runs.workflow import publish_study

    results, folder = publish_study(params, runs_folder(runs))
    print(f"{folder}: {len(results.all_runs)} runs on {results.plan.dataset.coverage}")


@app.command()
def predict(
    paths: Annotated[list[Path], Argument(help="Images, or folders to search.", readable=False)],
    out: Annotated[Path, Option(help="The table to write.")] = Path("stages.csv"),
    report: Annotated[
        Path | None, Option(help="An HTML page that shows each image's result.")
    ] = None,
    blind: Annotated[
        bool, Option("--blind", help="Leave the model's answers out of that page, for a rater.")
    ] = False,
    model: Model = None,
    points: Annotated[Path | None, Option(help="A table of each image's 13 points.")] = None,
    mix: Annotated[
        str | None, Option(help="Your clinic's counts or shares of CS1 to CS6: 20,25,25,15,10,5.")
    ] = None,
) -> None:
    """Stage and measure radiographs. Exits with 1 if any gets no stage. For research only."""
    shares = _shares(mix) if mix is not None else None
    with quick_imports():
        from cvmlib.stager.files import write_stages

    statuses = write_stages(paths, out, model, report, points, shares, blind)
    print(f"Staged {statuses['ok']} of {statuses.total()}: {out}")
    for status, images in statuses.most_common():
        if status != "ok":
            print(f"{images} not staged: {status}", file=sys.stderr)
    raise typer.Exit(1 if statuses["ok"] < statuses.total() else 0)


@app.command()
def evaluate(
    labels: Annotated[str, Argument(help="A sheet, a folder, aariz or phantom.")],
    out: Annotated[Path, Option(help="The folder for the page and the tables.")],
    model: Model = None,
    column: Column = None,
) -> None:
    """Score a model on labelled radiographs. Exits with 1 if none can be scored."""
    with quick_imports():
        from cvmlib import evaluate as evaluation
        from cvmlib.analysis.validation import scored

    predictions, metrics = evaluation.evaluate(labels, out, model, column)
    print(evaluation.summary(predictions, metrics), f"Report: {out / 'report.html'}", sep="\n")
    raise typer.Exit(1 if scored(predictions).empty else 0)


@app.command()
def build(
    params: Params,
    data: Data = None,
    external: External = None,
    column: Column = None,
    external_column: ExternalColumn = None,
    leave_out_unfit: LeaveOutUnfit = False,
    keep_unrecognised: KeepUnrecognised = False,
    device: Device = "auto",
    out: Annotated[Path, Option(help="The model to write.")] = Path("models/stager.safetensors"),
    runs: Runs = None,
    arm: Annotated[str | None, Option(help="Pack this arm, whatever the file's rule.")] = None,
) -> None:
    """Train a study's calibrated arm, or choose among them, and pack it for `cvm predict`."""
    from cvmlib.analysis.choice import choose_arm
    from cvmlib.runs.workflow import Options
    from cvmlib.stager.build import build_stager

    choice = {
        "data": data,
        "external": external,
        "columns": column,
        "external_columns": external_column,
        "leave_out_unfit": leave_out_unfit,
        "keep_unrecognised": keep_unrecognised,
    }
    options = Options(choice, arms=[arm] if arm else [], device=device)
    record = build_stager(params, options, runs_folder(runs), out, choose_arm)
    if record.settings.refit == "nothing":
        print(f"{out}: a copy of the starting model, unchanged")
    else:
        print(f"{out}: from the run stored as {record.run}, on {record.dataset.coverage}")


def _items(options: list[str] | None) -> list[str]:
    return [item.strip() for option in options or [] for item in option.split(",")]


def _shares(mix: str) -> list[float]:
    try:
        return [float(item.removesuffix("%")) for item in _items([mix])]
    except ValueError:
        raise InputError(f"--mix {mix!r}: give six numbers, such as 20,25,25,15,10,5") from None


def _seeds(options: list[str] | None) -> list[int]:
    seeds: list[int] = []
    for item in _items(options):
        ends = item.split("-", 1)
        if not all(end.isdecimal() for end in ends) or int(ends[0]) > int(ends[-1]):
            raise InputError(f"--seeds {item!r}: give numbers or ranges, such as 0,1 or 0-3")
        seeds += range(int(ends[0]), int(ends[-1]) + 1)
    return seeds


def main() -> None:
    # Leaving by an exception lets a study stop its workers and clear its scratch files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A header or a path may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
