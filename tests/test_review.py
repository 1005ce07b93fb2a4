"""The page of `cvm predict --report`, in Chromium, on synthetic pictures."""

import base64
import csv
import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

from cvmlib.data.manifest import read_manifest
from cvmlib.data.phantom import draw_phantom
from cvmlib.errors import InputError
from cvmlib.locator.points import MEASURES
from cvmlib.stager.files import write_stages
from cvmlib.stager.model import Stager

ODD_NAME = '=1+1; <img src=x onerror=alert(1)><!--<script> "é", $&\'.png'
FILMS = [ODD_NAME, "a.png", "b.png", "c.png", "left.png", "refused.png", "unread.pdf"]
DATA = re.compile(r'(<script type="application/json" (?:id="model"|class="case")>)(.*?)(</script>)')


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A folder after `cvm predict`, run in it on relative paths."""
    root, random = tmp_path_factory.mktemp("review"), np.random.default_rng(0)
    (root / "films").mkdir()
    heads = [Image.fromarray(draw_phantom(stage, random)[0]) for stage in (6, 1, 4, 5)]
    heads += [ImageOps.mirror(heads[1]), ImageOps.flip(heads[1])]
    for name, head in zip(FILMS, heads, strict=False):
        head.save(root / "films" / name)
    (root / "films" / FILMS[-1]).write_bytes(b"%PDF")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root / "films")
        write_stages(".", root / "stages.csv", None, root / "stages.html", root / "points.csv")
    return root


@pytest.fixture
def page(browser, lab):
    context = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True)
    context.set_default_timeout(20_000)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    page.goto((lab / "stages.html").as_uri())
    yield page
    context.close()
    assert faults == []


@pytest.fixture
def table(lab):
    return pd.read_csv(lab / "stages.csv")


def altered(lab, target, change):
    """The address of a page whose model and cases, as a list, have been through `change`."""
    text = (lab / "stages.html").read_text("utf-8")
    data = [json.loads(match[2]) for match in DATA.finditer(text)]
    change(data)
    model, *cases = (json.dumps(each).replace("<", "\\u003c") for each in data)
    opening = DATA.sub(lambda m: m[1] + model + m[3] if "model" in m[1] else "", text)
    scripts = (f'<script type="application/json" class="case">{case}</script>' for case in cases)
    target.write_text(opening + "".join(scripts), "utf-8")
    return target.as_uri()


def column(page, name):
    return page.locator(f"td.{name}").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, button, target):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(target)
    return target


def marks(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return [(row["stage"], row["staged_by"], row["saw_model"]) for row in csv.DictReader(file)]


def printed_pages(page, paper="A4"):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format=paper)))


def test_it_opens_on_a_table_that_sorts_and_filters(page, table):
    assert column(page, "file") == [f"./{ODD_NAME}", *FILMS[1:]]
    staged = table.dropna(subset="stage")
    doubt = 1 - staged.filter(like="p_cs").max(axis=1)
    for name, values in [("stage", staged["stage"]), ("doubt", -doubt)]:
        page.click(f"th.{name} button")
        in_order = staged["file"][values.sort_values(kind="stable").index]
        assert column(page, "file") == [*in_order, *FILMS[-2:]]
    page.click("th.file button")
    peak = staged["file"][staged["may_be_at_peak"].astype(bool)]
    assert 0 < len(peak) < len(staged)
    for name, files in {"peak": peak, "doubt": staged["file"][doubt > 0.5]}.items():
        page.check(f"[name={name}]")
        assert column(page, "file") == list(files)
        page.uncheck(f"[name={name}]")
    page.select_option("[name=stage]", f"{table['stage'][1]:.0f}")
    assert column(page, "file") == ["a.png", "left.png"]
    page.select_option("[name=stage]", "")
    page.check("[name=refused]")
    assert column(page, "note") == [f"Refused: {status}" for status in table["status"][-2:]]


def test_the_head_gives_the_figures_of_the_model_in_use(page, lab, tmp_path):
    shipped = np.array(Stager.load().record["counts"])
    assert f"right stage for {shipped.trace() / shipped.sum():.0%}," in page.inner_text("#record")
    counts = np.diag([10] * 6)
    counts[3] = [0, 5, 0, 10, 25, 10]
    for record, words in [
        ({"counts": counts.tolist()}, "100 images.* 60%.* 85%.* 80%.* of 50.* 35 later and 5 earl"),
        ({}, "does not record how often it is right"),
    ]:
        page.goto(altered(lab, tmp_path / "a.html", lambda d, r=record: d[0].update(record=r)))
        assert re.search(words, page.inner_text("#record"))
    page.click("text=a.png")
    assert "does not record the usual values" in page.inner_text(".measures")


def test_it_says_when_the_measures_and_the_network_disagree(page, lab, tmp_path):
    def change(data):
        usual = data[0]["record"]["measures"]
        for case, stage in [(data[2], 6), (data[3], 2)]:
            case["answer"] |= {name: usual[name][stage - 1][1] for name in MEASURES}
            case["answer"] |= {"stage": 2, "stage_low": 1, "stage_high": 3}

    page.goto(altered(lab, tmp_path / "a.html", change))
    assert column(page, "note")[1:3] == ["The measures look like CS6", ""]
    page.click("text=a.png")
    assert "looks like CS6, outside the range CS1–3" in page.inner_text(".disagreement")
    assert page.locator(".charts .usual").count() == 6 * len(MEASURES)
    press(page, "ArrowRight")
    assert page.is_hidden(".disagreement")


@pytest.mark.parametrize(("name", "forwards"), [("a.png", 1), ("left.png", -1)])
def test_the_tracing_lies_on_the_film_as_it_faces(page, lab, name, forwards):
    page.click(f"text={name}")
    page.click("button.film")
    assert page.locator("#enlarged svg").bounding_box()["height"] > 700
    places = "nodes => nodes.map(n => [n.cx ?? n.x.baseVal[0], n.cy ?? n.y.baseVal[0]])"
    places += ".map(pair => pair.map(length => (length.baseVal ?? length).value))"
    dots, names = (
        np.array(page.eval_on_selector_all(f"#enlarged {tag}", places))
        for tag in ("circle", "text")
    )
    points = pd.read_csv(lab / "points.csv", index_col=0).loc[name, ["x", "y"]].to_numpy()
    np.testing.assert_allclose(dots, points, atol=0.2)
    assert page.locator("#enlarged text").all_text_contents() == ["C2", "C3", "C4"]
    assert (forwards * (names - points[[2, 5, 10]])[:, 0] > 0).all()
    film = Image.open(lab / "films" / name)
    shown = [
        Image.open(io.BytesIO(base64.b64decode(layer.get_attribute("href").split(",")[1])))
        for layer in page.locator("#enlarged .bitmap").all()
    ]
    x, y = (int(page.get_attribute("#enlarged rect", axis)) for axis in "xy")
    neck = film.crop((x, y, x + shown[1].width, y + shown[1].height))
    for ours, theirs in zip(shown, [film, neck], strict=True):
        assert np.corrcoef(np.ravel(ours), np.ravel(theirs))[0, 1] > 0.95


def test_keys_give_stages_that_survive_a_reload_and_save_as_labels(page, lab, table, tmp_path):
    sheet, stages = tmp_path / "reviewed.csv", table["stage"].dropna().astype(int).tolist()
    with pytest.raises(InputError, match="no person checked any stage"):
        read_manifest(saved(page, "#save", sheet), {})
    # Accept, change, give and take back, skip two, stage a refused film, and try an unread file.
    press(page, "Enter", "Enter", "3", "2", "ArrowLeft", "0", *["ArrowRight"] * 3)
    assert "the film is upside down" in page.inner_text(".verdict")
    press(page, "Enter", "5", "4")
    page.reload()
    assert page.inner_text("h2") == "unread.pdf"
    press(page, "Escape")
    assert column(page, "own") == [f"CS{stages[0]}", "CS3", "", "", "", "CS5", ""]
    assert marks(saved(page, "#save", sheet)) == [
        (str(stages[0]), "person", "yes"),
        ("3", "person", "yes"),
        *[("", "model", "")] * 3,
        ("5", "person", "no"),
        ("", "nobody", ""),
    ]
    assert pd.read_csv(sheet)["model_answer"].dropna().tolist() == stages
    (tmp_path / "lost.csv").write_text(
        sheet.read_text("utf-8").replace(str(lab), "D:/gone"), "utf-8"
    )
    assert "put the sheet in their folder" in read_manifest(tmp_path / "lost.csv", {}).problems[-1]
    moved = shutil.copytree(lab / "films", tmp_path / "on another computer")
    text = sheet.read_text("utf-8")
    (moved / "reviewed.csv").write_text(text.replace(str(lab), "D:/gone"), "utf-8")
    for source, folder in [(sheet, lab / "films"), (moved, moved)]:
        manifest = read_manifest(source, {})
        assert manifest.problems == []
        labels = dict(zip(manifest.table["path"], manifest.table["stage"], strict=True))
        assert labels == {folder / FILMS[k]: s for k, s in [(0, stages[0]), (1, 3), (5, 5)]}
    assert all(line.startswith('"/') for line in text.splitlines()[1:])


def loaded(page, sheet):
    with page.expect_file_chooser() as chooser:
        page.click("#load")
    page.evaluate("() => document.querySelector('#loaded').replaceChildren()")
    chooser.value.set_files(sheet)
    return page.wait_for_selector("#loaded:not(:empty)").inner_text()


@pytest.mark.parametrize("separator", [None, ";"])
def test_a_saved_sheet_carries_the_work_to_another_browser(page, tmp_path, separator):
    press(page, "Enter", "2", "3", *["ArrowRight"] * 3, "5", "Escape")
    sheet = saved(page, "#save", tmp_path / "reviewed.csv")
    before = marks(sheet)
    if separator:
        rows = pd.read_csv(sheet, dtype=str).assign(patient="P1").iloc[::-1, ::-1]
        rows["file"] = rows["file"].str.replace("/films/", "/old name/")
        rows.rename(columns=str.title).to_csv(sheet, sep=separator, index=False)
    page.evaluate("() => localStorage.clear()")
    page.reload()
    assert page.inner_text("#progress") == "0 of 6 checked"
    assert loaded(page, sheet) == "Stages taken from reviewed.csv: 3."
    assert column(page, "own") == ["CS2", "CS3", "", "", "", "CS5", ""]
    assert marks(saved(page, "#save", tmp_path / "again.csv")) == before


def test_loading_replaces_no_stage_and_refuses_an_unclear_sheet(page, lab, tmp_path):
    press(page, "Enter", "ArrowRight", "3", "Escape")
    sheet = saved(page, "#save", tmp_path / "s.csv")
    rows = pd.read_csv(sheet, dtype=str).assign(staged_by="person", saw_model="yes")
    rows["stage"] = [None, "4", "6", "1", None, None, None]
    for unclear, cause in [
        (pd.read_csv(lab / "stages.csv"), "no column “staged_by”"),
        (rows.replace({"stage": {"1": "7"}}), "c.png needs a stage"),
        (rows.assign(staged_by="model"), "a.png needs a stage"),
    ]:
        unclear.to_csv(sheet, index=False)
        assert re.match(f"Nothing was taken from s.csv: .*{cause}", loaded(page, sheet))
    assert page.inner_text("#progress") == "1 of 6 checked"
    rows.loc[3, "checksum"] = "of another film"
    rows.to_csv(sheet, index=False)
    assert loaded(page, sheet) == (
        "Stages taken from s.csv: 1. Yours differ, and are kept: 1, such as a.png. "
        f"Not on this page: 1, such as {lab}/films/c.png."
    )
    assert column(page, "own") == ["", "CS3", "CS6", "", "", "", ""]
    page.check("#blind")
    page.click("text=b.png")
    press(page, "5")
    assert marks(saved(page, "#save", tmp_path / "again.csv"))[2] == ("5", "person", "yes")


def test_a_held_key_or_a_double_click_stages_nothing_unseen(page):
    page.locator("[name=name]").press_sequentially("1+1")
    page.fill("[name=name]", "")
    page.click("#start")
    for _ in range(4):
        page.keyboard.down("Enter")
    press(page, "Control+2")
    assert page.inner_text("#progress") == "1 of 6 checked"
    page.dblclick(".stages [value='1']")
    assert page.inner_text("#progress") == "2 of 6 checked"


def test_a_blind_page_is_the_same_whatever_the_model_said(page, lab, tmp_path):
    def exchange(data):
        first, second = data[2:4]
        first["answer"], second["answer"] = (
            case["answer"] | {"points": own["answer"]["points"]}
            for case, own in [(second, first), (first, second)]
        )

    def views(address):
        page.goto(address)
        page.uncheck("#blind")
        page.click("th.doubt button")
        page.check("[name=peak]")
        led = page.inner_html("tbody")
        page.check("#blind")
        assert column(page, "file")[1:] == FILMS[1:]
        seen = [page.inner_html("#page"), saved(page, "#save", tmp_path / "s.csv").read_text()]
        page.evaluate("() => { print = () => {}; }")
        page.click("#print-listed")
        seen.append(page.inner_html("#printout"))
        page.reload()
        press(page, "Enter", "Enter", "z")
        return led, [*seen, page.inner_html("#page")]

    ours, others = views(page.url), views(altered(lab, tmp_path / "other.html", exchange))
    assert ours[0] != others[0]
    assert ours[1] == others[1]
    assert page.locator(".tracing, .chance, figure").count() == 0
    assert page.inner_text("#progress") == "0 of 6 checked"


def test_the_sheet_says_what_the_reader_had_seen(page, tmp_path):
    page.wait_for_function("() => localStorage.length > 4")
    press(page, "Enter", "Escape")
    page.check("#blind")
    press(page, "Enter", "1", "2", "ArrowLeft")
    page.uncheck("#blind")
    press(page, "2")
    expected = [("1", "person", "yes"), ("2", "person", "in the table")]
    assert marks(saved(page, "#save", tmp_path / "own.csv"))[:2] == expected


def test_enter_keeps_a_stage_that_the_reader_gave(page, table):
    own = int(table["stage"][0]) % 6 + 1
    press(page, "Enter", str(own), "ArrowLeft", "Enter", "Enter", "Escape")
    assert column(page, "own")[:3] == [f"CS{own}", f"CS{table['stage'][1]:.0f}", ""]


def test_each_raters_page_has_no_answers_and_its_own_work(page, lab, tmp_path):
    films, first = tmp_path / "films", tmp_path / "first.html"
    for name in ("again/a.png", "new/a.png"):
        (films / name).parent.mkdir(parents=True)
        shutil.copy(lab / "films" / "a.png", films / name)
    write_stages([lab / "films" / "a.png", films], tmp_path / "s.csv", None, first, blind=True)
    assert not re.search(r'"(answer|p_cs1|points)":', first.read_text("utf-8"))
    page.click("text=a.png")
    press(page, "2")
    page.goto(first.as_uri())
    assert page.is_disabled("#blind")
    press(page, "Enter", "4", "ArrowRight", "3")
    assert page.locator("#case .neck text").all_text_contents() == ["C2", "C3", "C4"]
    sheet = saved(page, "#save", tmp_path / "first.csv")
    assert marks(sheet) == [("4", "person", "yes"), ("", "nobody", ""), ("3", "person", "no")]
    assert pd.read_csv(sheet)["model_answer"].isna().all()
    page.goto(shutil.copy(first, tmp_path / "second.html").as_uri())
    assert column(page, "own") == ["", "", ""]
    # Files with one content are told apart by their folders.
    loaded(page, sheet)
    assert column(page, "own") == ["CS4", "", "CS3"]
    with pytest.raises(InputError, match="--blind needs a page"):
        write_stages(films, tmp_path / "s.csv", None, None, blind=True)


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(page, tmp_path):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "Enter", "2")
    assert page.is_visible("#unkept")
    assert marks(saved(page, "#save", tmp_path / "s.csv"))[0] == ("2", "person", "yes")


def test_it_fits_a_phone_and_prints_a_case_to_a_page(page):
    page.set_viewport_size({"width": 390, "height": 800})
    for _ in ("table", "case"):
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        press(page, "Enter")
    assert [printed_pages(page, paper) for paper in ("A4", "Letter")] == [1, 1]
    press(page, "Escape")
    page.evaluate("() => { print = () => document.body.classList.add('printed'); }")
    page.click("#print-listed")
    page.wait_for_selector("body.printed")
    assert printed_pages(page) == len(FILMS)


def test_a_thousand_cases_draw_only_the_open_one(page, lab, tmp_path):
    def repeat(data):
        data[1:] = [data[1 + k % 5] | {"key": str(k), "file": f"{k}.png"} for k in range(1000)]

    page.goto(altered(lab, tmp_path / "many.html", repeat))
    assert (page.locator("tbody tr").count(), page.locator(".bitmap").count()) == (1000, 0)
    page.click("text=999.png")
    press(page, "3")
    assert page.locator(".bitmap").count() == 3
    assert page.inner_text("#progress") == "1 of 1000 checked"
