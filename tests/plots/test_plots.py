from dataclasses import replace
from xml.etree import ElementTree

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from bokeh.models import Line
from PIL import Image

import spikeviz as sv
from spikeviz.data.binning import Binning
from spikeviz.plots import live, spikes, traces
from spikeviz.plots.style import class_color


def test_a_raster_has_every_spike_in_its_classs_colour(toy):
    renderer = hv.render(sv.plots.raster(toy[3])).renderers[0]
    np.testing.assert_array_equal(renderer.data_source.data["time"], toy[3].times_ms)
    assert renderer.glyph.fill_color == class_color(3)
    assert len({class_color(label) for label in range(35)}) == 35


def test_names_are_not_read_as_templates_or_mathematics(toy):
    title = hv.render(sv.plots.raster(toy[3])).title.text
    assert "$$" not in title and toy[3].class_name in title.replace("\u200b", "")


@pytest.mark.parametrize("dt_ms", [10, 0.5])
def test_a_binned_plot_holds_every_spike(toy, dt_ms):
    assert sv.plots.binned(toy[0], Binning(dt_ms=dt_ms, duration_ms=300)).dimension_values("count").sum() == 300


def test_an_image_with_more_rows_than_pixels_hides_no_spike():
    for row in range(0, 1000, 37):
        values = np.zeros((10, 1000))
        values[4, row] = 1
        image = spikes.image(values, 100, 1000, pixels=(10, 64))
        lit = image.dimension_values("count") > 0
        assert image.dimension_values("time")[lit].tolist() == [45]
        assert abs(image.dimension_values("channel")[lit][0] - row) < 1000 / 64


def test_the_stack_draws_the_recording_on_one_time_axis(run, toy):
    recording = run.model.record(toy[1])
    (neuron,) = recording.typical(count=1)
    plot = sv.plots.recording(recording, neurons=[neuron])
    potential = plot[2].values()[1].dimension_values("membrane")
    np.testing.assert_array_equal(potential[:30], recording.layers[0].membrane[:, neuron])
    assert np.isnan(potential).sum() == recording.layers[0].spikes[:, neuron].sum() > 0
    assert plot[4].values()[2].dimension_values("integral")[-1] == recording.scores[1]
    figures = [figure for figure, *_ in hv.render(plot).children]
    assert len({figure.x_range for figure in figures}) == 1
    assert figures[4].yaxis.axis_label == "Summed softmax"


def test_scores_and_averages_render(run, toy):
    evaluation = run.model.evaluate(toy)
    assert sv.plots.confusion(evaluation).dimension_values("samples").tolist() == evaluation.confusion.ravel().tolist()
    assert sv.plots.accuracy_by(evaluation, "speaker").dimension_values("speaker").tolist() == list("012345")
    assert len(hv.render(sv.plots.class_averages(toy)).children) == 4


@pytest.fixture(scope="module")
def every_plot(run, methods, toy):
    """Two of each, which differ in their data."""
    model, some, odesa = run.model, toy[:40], methods["odesa"]
    activity = sv.analysis.hidden_activity(model, some)
    places = sv.analysis.activity_map(activity)

    def plots(i):
        sample, epochs, evaluation = toy[i], run.history[: 2 * i], model.evaluate(some, sv.analysis.Thin(0.32 * i))
        recording, detail = model.record(sample), sv.analysis.neuron_detail(model, sample, i)
        trial, batches = sv.simulate([10 * i, 40], "adlif", threshold=1 + i), run.batches[: 14 * i]
        return [
            sv.plots.raster(sample),
            sv.plots.binned(sample, Binning(dt_ms=10 + i, duration_ms=250, pool=i + 1)),
            sv.plots.batch_curve(batches, epochs, epochs=8, earlier={"run 1": run.batches}),
            sv.plots.accuracy_curve(epochs, 0.25, epochs=8, earlier={"run 1": run.history}),
            sv.plots.confusion(evaluation),
            sv.plots.accuracy_by(evaluation),
            sv.plots.distribution(some.durations_ms[i:], hv.Dimension("last"), "How long"),
            *traces.stack(recording, 0, [1, 2], {}),
            *sv.plots.what_if(recording, model.record(sample, sv.analysis.Thin(0.5))),
            *sv.plots.neuron(trial),
            sv.plots.surrogates(trial),
            sv.plots.decision(sv.analysis.decision(recording), sv.analysis.decision(recording, window_ms=50)),
            sv.plots.spike_importance(sv.analysis.spike_importance(model, sample)),
            sv.plots.neuron_shares(sv.analysis.neuron_shares(model, sample)),
            sv.plots.score_curves(sv.analysis.removal_curves(model, sample)),
            sv.plots.input_weights(detail),
            sv.plots.features(sv.analysis.Features("a", np.arange(i, i + 90.0).reshape(5, 2, 3, 3) % 7, True)),
            sv.plots.features(sv.analysis.features(run.model_at(run.checkpoints[i]))),
            sv.plots.delays(sv.analysis.delays(methods["delays"]), epochs=5 + i),
            sv.plots.batch_curve(odesa.batches[: 9 + i], odesa.history, "outcomes"),
            *traces.stack(odesa.model.record(sample), 0, [1, 2], {})[1:4],
            traces.stack(methods["gru"].model.record(sample), 0, [1], {})[1],
            sv.plots.class_rates(activity, i),
            sv.plots.activity_map(places, "speaker" if i else "class", marked=i),
            sv.plots.through_training(sv.analysis.through_training(run, sample), marked=i),
            sv.plots.diagnosis(sv.analysis.diagnose(model, some[i:])),
        ]

    return list(zip(plots(0), plots(3), strict=True))


def described(figure):
    """What a figure shows, whoever built it."""
    parts = [figure.title.text, figure.x_range.start, figure.x_range.end, figure.y_range.start, figure.y_range.end]
    for axis in (figure.xaxis[0], figure.yaxis[0]):
        parts += [
            axis.axis_label or "",
            {float(at): text for at, text in axis.major_label_overrides.items()},
        ] * axis.visible
    for renderer in figure.renderers:
        glyph, data = renderer.glyph, renderer.data_source.data
        count = len(next(iter(data.values())))
        for name in ("x", "y", "left", "top", "image", "text", "size", "line_color", "fill_color", "text_color"):
            value = getattr(getattr(glyph, name, None), "field", getattr(glyph, name, None))
            if name == "line_color" and count and isinstance(glyph, Line):
                parts += [glyph.line_width, glyph.line_dash]
            parts.append(np.asarray(data[value] if value in data else [value] * count).tolist())
        parts += (
            [glyph.color_mapper.low, glyph.color_mapper.high, list(glyph.color_mapper.palette)]
            if hasattr(glyph, "color_mapper")
            else []
        )
    return parts


def test_a_figure_that_is_built_or_patched_is_the_one_that_holoviews_draws(every_plot):
    for old, new in every_plot:
        assert live.make_up(old) == live.make_up(new)
        live.patch(figure := live.build(old), old, new)
        expected = described(hv.render(new))
        for found in (figure, live.build(new)):
            np.testing.assert_equal(described(found), expected)


def test_a_zoom_survives_a_patch(toy):
    old, new = (sv.plots.raster(toy[i], until_ms=300) for i in (0, 1))
    (figure := live.build(old)).x_range.update(start=50, end=60)
    live.patch(figure, old, new)
    assert (figure.x_range.start, figure.x_range.end) == (50, 60)


def test_every_plot_saves_as_a_picture_and_as_numbers(every_plot, tmp_path):
    for i, (_, plot) in enumerate(every_plot):
        for kind in ("svg", "csv"):
            sv.plots.save(plot, tmp_path / f"{i}.{kind}")
        assert ElementTree.parse(tmp_path / f"{i}.svg").getroot().tag.endswith("svg")
        assert len(pd.read_csv(tmp_path / f"{i}.csv"))


def test_a_png_has_the_spikes_where_they_are(toy, tmp_path):
    sample = replace(toy[1], times_ms=np.linspace(0, 100, 400), channels=np.full(400, 35))
    sv.plots.save(sv.plots.raster(sample, until_ms=400), tmp_path / "a.png")
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"))
    rows, columns = np.nonzero((pixels == tuple(bytes.fromhex(class_color(1)[1:]))).all(axis=2))
    assert len(rows) > 400 and rows.max() < 0.25 * len(pixels) and columns.max() < 0.35 * pixels.shape[1]


def test_a_csv_holds_the_numbers_and_keeps_names_as_text(run, toy, tmp_path):
    recording = replace(run.model.record(toy[1]), class_names=["=1+1", "-x", "fünf", "@a"])
    (neuron,) = recording.typical(count=1)
    sv.plots.save(sv.plots.recording(recording, neurons=[neuron]), tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    integral, layer = table.dropna(subset="Summed softmax"), recording.layers[0]
    assert integral["series"].unique().tolist() == ["'=1+1", "'-x", "fünf", "'@a"]
    np.testing.assert_allclose(integral["Summed softmax"], recording.integral.T.ravel(), rtol=1e-6)
    np.testing.assert_allclose(
        table[table["series"] == f"neuron {neuron}"]["Potential"], layer.membrane[:, neuron], rtol=1e-6
    )
    fired = table[table["series"] == f"neuron {neuron}: spike"]["Time (ms)"]
    assert fired.tolist() == (10 * np.flatnonzero(layer.spikes[:, neuron])).tolist()


def test_saving_refuses_to_overwrite_and_names_what_it_cannot_do(toy, tmp_path):
    (path := tmp_path / "a.svg").write_text("mine")
    with pytest.raises(sv.StorageError, match="exists"):
        sv.plots.save(sv.plots.raster(toy[0]), path)
    with pytest.raises(sv.SettingsError, match=r"not as \.pdf"):
        sv.plots.save(sv.plots.raster(toy[0]), tmp_path / "a.pdf")
    with pytest.raises(sv.SettingsError, match="Expected a plot"):
        sv.plots.save(hv.Curve([1, 2]), path, overwrite=True)
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]
