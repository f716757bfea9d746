import holoviews as hv
import numpy as np
import pytest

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
    assert len(hv.render(sv.plots.accuracy_by(evaluation, "speaker")).x_range.factors) == 6
    assert len(hv.render(sv.plots.class_averages(toy)).children) == 4


def described(figure):
    parts = [figure.title.text, figure.x_range.start, figure.x_range.end, figure.y_range.start, figure.y_range.end]
    for renderer in figure.renderers:
        glyph, mapper = renderer.glyph, getattr(renderer.glyph, "color_mapper", None)
        data = {key: np.asarray(values) for key, values in renderer.data_source.data.items()}
        if ink := getattr(glyph, "text_color", None):
            name = getattr(ink, "field", ink)
            data = {"text": data["text"], "time": data["time"], "ink": data.get(name, np.array([name]))}
        parts.append(data)
        parts += [getattr(glyph, name, None) for name in ("line_color", "fill_color")]
        parts += [mapper.high, list(mapper.palette)] if mapper else []
    return parts


def test_a_patched_figure_is_the_figure_that_holoviews_would_draw(run, toy):
    def plots(i):
        epochs = run.history[: 2 * i]
        return [
            sv.plots.raster(toy[i]),
            sv.plots.binned(toy[i], Binning(dt_ms=10 + i, duration_ms=250, pool=i + 1)),
            sv.plots.batch_curve(run.batches[: 14 * i], epochs, epochs=8),
            sv.plots.accuracy_curve(epochs, 0.25, epochs=8),
            *traces.stack(run.model.record(toy[i]), 0, [1, 2], {}),
        ]

    for old, new in zip(plots(0), plots(3), strict=True):
        assert live.can_patch(new)
        live.patch(figure := hv.render(old), old, new)
        np.testing.assert_equal(described(figure), described(hv.render(new)))


def test_a_zoom_survives_a_patch(toy):
    old, new = (sv.plots.raster(toy[i], until_ms=300) for i in (0, 1))
    (figure := hv.render(old)).x_range.update(start=50, end=60)
    live.patch(figure, old, new)
    assert (figure.x_range.start, figure.x_range.end) == (50, 60)
