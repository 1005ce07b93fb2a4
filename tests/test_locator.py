"""Finding and tracing C2–C4, with the shipped locator."""

import numpy as np
import pytest
import torch
from alterations import HARMLESS, RUINOUS
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images

from cvmlib.data import duplicates
from cvmlib.data.dataset import load_dataset
from cvmlib.data.images import read_radiograph
from cvmlib.data.phantom import draw_phantom
from cvmlib.locator import refusals, wear
from cvmlib.locator.boxes import Box, cut
from cvmlib.locator.drawings import draw_head, draw_neck
from cvmlib.locator.examples import Neck, batch, glance_view, strip_view
from cvmlib.locator.locate import Locator, settle, trace
from cvmlib.locator.network import STRIP, Tracer
from cvmlib.locator.points import POINTS, body_shape, measure, strip_around
from cvmlib.locator.registry import SHIPPED_LOCATOR
from cvmlib.locator.training import teach


@pytest.fixture(scope="module")
def locator():
    return Locator.load(SHIPPED_LOCATOR)


@pytest.fixture(scope="module")
def films(real_data, locator):
    paths = load_dataset(real_data).images.query("split == 'valid'")["path"].head(20)
    found = [locator.locate(read_radiograph(path)) for path in paths]
    return [each for each in found if not each.refusal]


def error(found, true):
    """In lengths of C3's lower border, which is about 15 mm."""
    return np.linalg.norm(found - true, axis=1) / np.linalg.norm(true[5] - true[3])


def test_a_cut_puts_each_point_where_its_box_says():
    pixels = np.zeros((400, 300), np.uint8)
    pixels[200:212, 120:132] = 255
    for box in (Box(140, 190, 60, 90), Box(100, 230, 200, 330, degrees=25)):
        spot = cut(pixels, box, 60, 40)
        centre = [np.average(axis + 0.5, weights=spot) for axis in np.indices(spot.shape)[::-1]]
        assert box.to_pixels(np.divide(centre, (20, 30)) - 1) == pytest.approx((126, 206), abs=0.3)
    assert not cut(pixels + 1, Box(-5, 5, 4, 4), 2, 2).any()


@pytest.mark.parametrize("degrees", [0, 30])
def test_measures_of_known_shapes_at_any_turn(degrees):
    c2 = [(0, 0), (5, -1), (10, 0)]
    c3 = [(0, 12), (4, 12), (10, 12), (0, 4), (10, 6)]
    c4 = [(0, 40), (10, 37), (20, 40), (0, 16), (20, 16)]
    points = Box(50, 50, 6, 6, degrees).to_pixels(c2 + c3 + c4)
    assert dict(zip(POINTS, c2 + c3 + c4, strict=True))["C3_upper_front"] == (10, 6)
    assert list(measure(points).values()) == pytest.approx([0.1, 0, 0.15, 0.6, 0.8, 1.2, 1.2])
    shapes = [body_shape(*sides) for sides in [(0.6, 0.8), (0.76, 0.8), (0.9, 1), (1.2, 1.2)]]
    assert shapes == ["trapezoid", "horizontal rectangle", "square", "vertical rectangle"]


@pytest.mark.parametrize("draw", [draw_neck, draw_head])
def test_the_points_of_new_drawings_are_found(locator, draw):
    random, errors = np.random.default_rng(99), []
    for pixels, points in (draw(random) for _ in range(10)):
        strip = strip_around(points).moved(0.1, -0.1, 5)
        errors.append(error(settle(locator.tracer, pixels, strip).points, points))
    assert np.median(errors) < 0.035


def test_a_new_tracer_learns():
    torch.manual_seed(0)
    random, tracer = np.random.default_rng(0), Tracer(pretrained=True).eval()
    necks = [Neck(*draw_neck(random)) for _ in range(4)]

    def mean_error():
        found = [trace(tracer, p, [strip_around(true)])[0].points for p, true in necks]
        return np.mean([error(f, true) for f, (_, true) in zip(found, necks, strict=True)])

    before = mean_error()
    teach(tracer, [(necks, 4)], 40, random)
    assert mean_error() < before / 2


@pytest.mark.parametrize("view", [strip_view, glance_view])
def test_a_lesson_marks_its_decoys_and_what_is_out_of_view(view):
    random = np.random.default_rng(0)
    images, places, in_view, is_neck = batch(view, [Neck(*draw_head(random))] * 60, 20, random)
    assert images.isfinite().all()
    assert is_neck.tolist() == [1] * 40 + [0] * 20
    assert not in_view[40:].any()
    assert not in_view[(places.abs() > 1).any(2)].any()
    assert 0.6 < in_view[:40].mean() < 1


@pytest.mark.parametrize("cover", [wear.collared, lambda *given: wear.cropped(*given, True)])
def test_a_covered_point_is_marked_as_hidden(cover):
    random = np.random.default_rng(0)
    points = draw_neck(random)[1]
    places, stripes = strip_around(points).to_places(points), np.indices(STRIP)[1] % 2.0
    x, y = ((places + 1) / 2 * STRIP[::-1]).astype(int).T
    results = [cover(stripes, places, random) for _ in range(40)]
    is_striped = np.array([abs(image[y, x] - image[y, x + 1]) > 0.6 for image, _ in results])
    in_view = np.array([seen for _, seen in results])
    assert 0.4 < in_view.mean() < 0.95
    assert (is_striped == in_view).mean() > 0.95


@pytest.mark.parametrize("alter", HARMLESS)
def test_real_films_keep_their_measures(locator, films, alter):
    random, changes = np.random.default_rng(0), []
    for film in films:
        altered = alter(Image.fromarray(film.pixels), film.points, random).convert("L")
        if not (again := locator.locate(np.array(altered))).refusal:
            changes.append(np.subtract(*(list(measure(f.points).values()) for f in (film, again))))
    assert len(changes) >= 18
    assert np.abs(changes).mean() < 0.035


@pytest.mark.parametrize("alter", RUINOUS)
def test_real_films_without_all_of_c2_to_c4_are_refused(locator, films, alter):
    random = np.random.default_rng(0)
    altered = [alter(Image.fromarray(film.pixels), film.points, random) for film in films]
    assert sum(bool(locator.locate(np.array(each)).refusal) for each in altered) >= 18


def test_few_real_films_are_refused(real_data):
    assert (load_dataset(real_data).found["refusal"] != "").mean() < 0.02


def test_borders_and_resolution_leave_the_points_in_place(locator):
    head, points = draw_head(np.random.default_rng(5))
    image = Image.fromarray(head)
    for colour in (0, 255):
        framed = np.array(ImageOps.expand(image, (300, 40, 10, 200), colour))
        assert error(locator.locate(framed).points - (300, 40), points).mean() < 0.04
    enlarged = np.array(image.resize((3 * image.width, 3 * image.height)))
    assert error(locator.locate(enlarged).points / 3, points).mean() < 0.04


def test_each_refusal_names_its_cause(locator):
    head, points = draw_head(np.random.default_rng(5))
    middle_of_c4, (temple, flower) = round(points[8:, 1].mean()), load_sample_images().images
    collar = head.copy()
    collar[middle_of_c4:] = 225
    ruled = head.copy()
    ruled[points[:, 1].astype(int), 80:170] = 0
    squashed = Image.fromarray(draw_phantom(3, np.random.default_rng(5))[0]).resize((384, 384))
    cases = [
        (np.array(squashed), "stretched to a square"),
        (ruled, "lines are drawn"),
        (np.full_like(head, 90), refusals.BLANK),
        (head[:1, :1], refusals.BLANK),
        (np.random.default_rng(0).integers(256, size=head.shape, dtype="u1"), "not recognised"),
        (temple[..., 0], "not recognised"),
        (flower[..., 0], "not recognised"),
        (head[:1], "not recognised"),
        (head[::-1, ::-1], "upside down"),
        (np.rot90(head), "on its side"),
        (255 - head, "negative"),
        (head[:middle_of_c4], "C4, as by the film's edge"),
        (collar, "C4, as by the film's edge or a collar"),
        (np.array(Image.fromarray(head).reduce(4)), "resolution"),
    ]
    found = [(locator.locate(pixels).refusal, why) for pixels, why in cases]
    assert [pair for pair in found if pair[1] not in pair[0]] == []


def test_copies_are_found_across_blocks_and_at_one_remove(monkeypatch):
    monkeypatch.setattr(duplicates, "_BLOCK", 4)
    random = np.random.default_rng(0)
    grains = list(random.normal(0, 30, (9, 2, 96, 48)))
    grains[5] = grains[0] + random.normal(0, 15, (2, 96, 48))
    grains[8] = grains[5] + random.normal(0, 17, (2, 96, 48))
    assert np.corrcoef(grains[0].ravel(), grains[8].ravel())[0, 1] < duplicates.SAME_RADIOGRAPH
    assert list(duplicates.group_copies(grains)) == [0, 1, 2, 3, 4, 0, 5, 6, 0]
