import warnings
from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import knnframe as kf
from knnframe.evaluation import views
from knnframe.report import canvas
from tests.report.reading import Page, blobs

pytestmark = pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")


def new_axes():
    return Figure().add_subplot()


def map_of(result):
    marks = views.Marks()
    for batch in result._run.batches():
        marks.record(batch)
    return views.map_of(result._run.fitted, marks)


def test_the_curve_is_the_leave_one_out_error_at_each_k():
    train = blobs().round(0)
    axes = kf.evaluate(train, k=3, scale="none").plot_error_by_k(new_axes())
    curve = dict(axes.lines[0].get_xydata().tolist())
    for k in (1, 2, 3, 8, 25):
        assert curve[k] == kf.evaluate(train, k=k, scale="none", folds="loo").error_rate


def test_the_curve_keeps_a_group_from_voting_for_itself():
    train = blobs(spread=30).assign(site=range(36)).iloc[np.arange(36).repeat(3)]
    result = kf.evaluate(train, k=1, scale="none", group="site")
    assert result.plot_error_by_k(new_axes()).lines[0].get_ydata()[0] > 0.4


def test_two_features_give_decision_regions_and_marked_mistakes():
    train = blobs()
    result = kf.evaluate(train, k=3, scale="standard")
    view, wrong = map_of(result), result.predictions.query("actual != predicted").index
    assert sorted(view.mistakes.tolist()) == sorted(train.loc[wrong, ["x", "y"]].values.tolist())
    left, right, bottom, top = view.regions.extent
    steps = (np.arange(len(view.regions.winner)) + 0.5) / len(view.regions.winner)
    line = pd.DataFrame(
        {"x": left + steps * (right - left), "y": bottom + steps[40] * (top - bottom)}
    )
    assert result.model.predict(line).tolist() == ["abc"[code] for code in view.regions.winner[40]]


@pytest.mark.parametrize("width", [1, 3, 300])
def test_rows_on_a_line_keep_their_distances_on_the_map(width):
    along = np.arange(30.0)
    train = pd.DataFrame(np.outer(along**2, np.ones(width))).assign(label=along // 10)
    view = map_of(kf.evaluate(train, k=1, scale="none"))
    assert view.kept_variance == pytest.approx(1)
    assert np.sort(view.points[:, 0]) - view.points[:, 0].min() == pytest.approx(
        along**2 * width**0.5, abs=1e-6
    )


@pytest.mark.parametrize(
    "settings", [{"metric": "cosine"}, {"scale": "learned"}, {"k": "half"}, {"features": ["same"]}]
)
def test_any_model_has_a_map(settings):
    train = blobs().assign(kind=["p", "q", None] * 12, same=1.0)
    train.loc[3, "x"] = np.nan
    view = map_of(kf.evaluate(train, label="label", **{"k": 3, "scale": "standard"} | settings))
    assert view.points.shape == (36, 2)
    assert np.isfinite(view.points).all()


def test_large_tables_are_sampled(monkeypatch):
    monkeypatch.setattr(views, "_MOST_VOTERS", 500)
    result = kf.evaluate(blobs(rows=600), k=3, scale="none")
    view, curve = map_of(result), views.error_by_k(result._run.fitted)
    assert (len(view.points), len(view.mistakes), view.regions.n_voters) == (1500, 100, 500)
    assert view.totals == (1800, round(1800 * result.error_rate), 0)
    assert (curve.n_voters, curve.is_sample) == (500, True)


@pytest.mark.filterwarnings("error::UserWarning")
def test_labels_are_drawn_as_typed():
    # As mathematics, the first would fail to parse; a legend would drop the second.
    names = ["$\\x{$", "_b", "é"]
    result = kf.evaluate(blobs(names, columns=names[:2]), k=1, scale="none")
    heat, plane = result.plot_confusion(new_axes()), result.plot_map(new_axes())
    assert [text.get_text() for text in heat.get_yticklabels()] == names
    assert [text.get_text() for text in plane.get_legend().get_texts()] == [*names, "mistake"]
    assert [int(text.get_text()) for text in heat.texts] == result.confusion.values.ravel().tolist()
    for axes in (heat, plane):
        axes.figure.savefig(BytesIO())


def test_chinese_labels_get_a_font_or_else_their_codes(monkeypatch, tmp_path):
    def drawn():
        canvas._fonts_for.cache_clear()
        axes = result.plot_confusion(new_axes())
        axes.figure.savefig(BytesIO())
        return [text.get_text() for text in axes.get_yticklabels()]

    result = kf.evaluate(blobs(["包", "零食"]), k=1, scale="none")
    installed = canvas.fontManager.ttflist
    if any("CJK" in font.name for font in installed):
        with warnings.catch_warnings(action="error", category=UserWarning):
            assert drawn() == ["包", "零食"]
    monkeypatch.setattr(canvas.fontManager, "ttflist", [f for f in installed if "DejaVu" in f.name])
    with pytest.warns(kf.KnnframeWarning, match="Noto Sans CJK") as caught:
        assert drawn() == [r"\u5305", r"\u96f6\u98df"]
    assert len(caught) == 1
    result.write(tmp_path, html=True)
    assert "零食" in Page((tmp_path / "report.html").read_text("utf-8")).texts("text")
    canvas._fonts_for.cache_clear()


def test_matplotlib_is_left_as_it_was(tmp_path):
    result = kf.evaluate(blobs(), k=1, scale="none")
    axes = result.plot_confusion()
    assert pyplot.get_fignums() == [axes.figure.number]
    pyplot.close(axes.figure)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 3}):
        before = dict(matplotlib.rcParams)
        result.write(tmp_path, html=True)
        assert dict(matplotlib.rcParams) == before
    assert pyplot.get_fignums() == []


@pytest.mark.parametrize("name", ["plot_roc", "plot_precision_recall", "plot_calibration"])
def test_a_curve_without_probabilities_is_refused(name):
    result = kf.evaluate(blobs(), blobs().assign(x=np.nan, y=np.nan), k=1, scale="none")
    with pytest.raises(kf.KnnframeError, match="there are no probabilities"):
        getattr(result, name)(new_axes())


def test_the_marked_mistakes_do_not_depend_on_row_order():
    rng = np.random.default_rng(0)
    train = pd.DataFrame(rng.normal(size=(600, 2))).assign(label=rng.integers(0, 2, 600))
    orders = train, train.sample(frac=1, random_state=1)
    one, other = (map_of(kf.evaluate(rows, k=3, scale="none")) for rows in orders)
    assert len(one.mistakes) < one.totals[1]
    np.testing.assert_array_equal(one.mistakes, other.mistakes)


def test_mistakes_that_repeat_are_marked_in_every_place():
    rng = np.random.default_rng(0)
    train = pd.DataFrame(rng.integers(5, size=(3000, 2))).assign(label=rng.integers(0, 2, 3000))
    view = map_of(kf.evaluate(train, k=3, scale="none"))
    assert len(np.unique(view.mistakes, axis=0)) == 25
