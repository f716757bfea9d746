"""A camera's sample as a picture, with a slider through its time."""

import panel as pn

from spikeviz.data.sample import Sample
from spikeviz.plots.events import busiest_ms, camera, window_for
from spikeviz.ui.live_plot import LivePlot
from spikeviz.ui.parts import column, styled


class CameraView:
    def __init__(self) -> None:
        self.picture = LivePlot()
        self._sample: Sample | None = None
        self.slider = styled(pn.widgets.FloatSlider, label="Time (ms)", margin=(0, 36, 0, 52))
        self.body = column(self.picture, self.slider, width=330, visible=False)
        self._window_ms = 1.0
        self._shape: tuple[int, ...] | None = None
        self.slider.param.watch(lambda event: self._draw(), "value")

    def show(self, sample: Sample, typical_ms: float) -> None:
        """The slider starts at the busiest moment, and then stays where the user puts it."""
        self.body.visible = sample.sensor_shape is not None
        if sample.sensor_shape is None:
            return
        window_ms, self._sample = window_for(typical_ms), None
        fresh = (window_ms, sample.sensor_shape) != (self._window_ms, self._shape)
        self._window_ms, self._shape = window_ms, sample.sensor_shape
        end = max(sample.duration_ms, typical_ms) // window_ms * window_ms or window_ms
        at_ms = busiest_ms(sample, window_ms) if fresh else min(self.slider.value or 0, end)
        self.slider.param.update(end=end, step=window_ms / 4, value=at_ms)
        self._sample = sample
        self._draw()

    def _draw(self) -> None:
        if self._sample is not None:
            plot = camera(self._sample, at_ms=self.slider.value, window_ms=self._window_ms)
            self.body.width = plot.opts.get("plot", backend="bokeh").kwargs["width"] + 10
            self.picture.draw(plot, self._shape)
