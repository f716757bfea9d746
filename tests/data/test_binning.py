from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.data.binning import Binning
from tests.files import write_h5


@pytest.fixture
def spikes(tmp_path):
    def load(seconds, units=None, **options):
        units = [0] * len(seconds) if units is None else units
        return sv.load(write_h5(tmp_path / "one.h5", [seconds], [units], **options), n_channels=700)

    return load


def steps_of(raster):
    return np.flatnonzero(raster[0].sum(axis=1)).tolist()


def test_float16_times_are_widened_before_any_arithmetic(spikes):
    assert steps_of(sv.rasterize(spikes([0, 0.07, 1.1]), dt_ms=5)) == [0, 14, 219]


def test_a_spike_on_an_edge_starts_its_bin(spikes):
    assert steps_of(sv.rasterize(spikes([0.125, 0.25, 0.5]), dt_ms=5)) == [25, 50, 100]


def test_the_last_spike_has_a_bin_of_its_own(spikes):
    assert steps_of(sv.rasterize(spikes([0, 0.095]), dt_ms=10)) == [0, 9]


@pytest.mark.parametrize("time_type", ["f4", "f8"])
@pytest.mark.parametrize("dt_ms", [0.1, 1])
def test_times_on_a_simulators_grid_fill_one_bin_each(spikes, time_type, dt_ms):
    raster = sv.rasterize(spikes(np.arange(3000) * dt_ms / 1000, time_type=time_type), dt_ms=dt_ms)
    assert raster[0, :, 0].tolist() == [1] * 3000


def test_one_spike_is_kept_where_it_was(spikes):
    raster = sv.rasterize(spikes([0.5], [3]), dt_ms=10, duration_ms=1000)
    assert raster.shape == (1, 100, 700)
    assert np.argwhere(raster).tolist() == [[0, 50, 3]]


def test_an_empty_sample_gives_zeros(spikes):
    raster = sv.rasterize(spikes([]), dt_ms=10, duration_ms=100)
    assert raster.shape == (1, 10, 700)
    assert not raster.any()


@pytest.mark.parametrize("count", [255, 256, 300, 70_000])
def test_counts_never_wrap(tmp_path, count):
    data = sv.load(write_h5(tmp_path / "x.h5", [[0.0], [0.001] * count], [[1], [2] * count]))
    assert sv.rasterize(data, dt_ms=5).tolist() == [[[0, 1, 0]], [[0, 0, count]]]
    assert sv.rasterize(data, dt_ms=5, binary=True).tolist() == [[[0, 1, 0]], [[0, 0, 1]]]


@pytest.mark.parametrize("channel", [5, 31])
@pytest.mark.parametrize(("pack", "size"), [("time", 20), ("channels", 700)])
def test_two_spikes_in_a_bin_stay_on_their_channel_when_packed(spikes, channel, pack, size):
    packed = sv.rasterize(spikes([0.001, 0.002], [channel] * 2), dt_ms=5, duration_ms=100, binary=True, pack=pack)
    assert np.argwhere(sv.unpack(packed, pack=pack, size=size)).tolist() == [[0, 0, channel]]


def test_the_last_channel_is_in_range_when_pooled(spikes):
    raster = sv.rasterize(spikes([0], [699]), dt_ms=5, pool=3)
    assert raster.shape[2] == 234
    assert raster[0, 0, 233] == 1


def test_no_result_is_reused_for_other_settings_or_other_content(spikes):
    data = spikes([0.125])
    assert [steps_of(sv.rasterize(data, dt_ms=dt, duration_ms=500)) for dt in (5, 10, 5)] == [[25], [12], [25]]
    assert steps_of(sv.rasterize(spikes([0.25]), dt_ms=5, duration_ms=500)) == [50]


events = st.lists(st.tuples(st.floats(0, 1.5, width=16), st.integers(0, 699)), max_size=60)


@given(
    events, st.sampled_from(["0.7", "1", "2.5", "5", "14"]), st.integers(1, 1500), st.integers(1, 800), st.booleans()
)
def test_rasters_agree_with_exact_fractions(spikes, events, dt, duration_ms, pool, binary):
    data, dt = spikes([t for t, _ in events], [c for _, c in events]), Fraction(dt)
    expected = np.zeros((-(-duration_ms // dt), -(-700 // pool)), int)
    for seconds, channel in events:
        if Fraction(seconds) * 1000 < duration_ms:
            expected[Fraction(seconds) * 1000 // dt, channel // pool] += 1
    settings = {"dt_ms": float(dt), "duration_ms": duration_ms, "pool": pool, "binary": binary}
    kept = expected.clip(0, 1) if binary else expected
    np.testing.assert_array_equal(sv.rasterize(data, **settings)[0], kept)
    cost = sv.analysis.binning_cost(data, Binning(**settings))
    assert cost == (len(events), len(events) - expected.sum(), expected.sum() - kept.sum(), kept.size)
    assert sv.rasterize(data, dt_ms=float(dt), pool=pool).sum() == len(events)


@given(st.integers(1, 40), st.integers(1, 9), st.sampled_from([("time", 1), ("channels", 2)]))
def test_packing_is_numpys_and_unpack_undoes_it(toy, dt_ms, pool, packing):
    pack, axis = packing
    plain = sv.rasterize(toy[:3], dt_ms=dt_ms, pool=pool, binary=True)
    packed = sv.rasterize(toy[:3], dt_ms=dt_ms, pool=pool, binary=True, pack=pack)
    np.testing.assert_array_equal(packed, np.packbits(plain, axis=axis))
    np.testing.assert_array_equal(sv.unpack(packed, pack=pack, size=plain.shape[axis]), plain)


def test_class_averages_are_means_of_rasters(toy):
    means = sv.analysis.class_averages(toy, Binning(dt_ms=10, duration_ms=300, pool=2))
    rasters = sv.rasterize(toy, dt_ms=10, duration_ms=300, pool=2)
    for label in range(4):
        np.testing.assert_allclose(means[label], rasters[toy.labels == label].mean(axis=0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dt_ms": 0}, "dt_ms=0"),
        ({"dt_ms": float("nan")}, "dt_ms=nan"),
        ({"dt_ms": "5"}, "dt_ms='5'"),
        ({"dt_ms": 0.005, "duration_ms": 1000}, "milliseconds"),
        ({"duration_ms": -1}, "duration_ms=-1"),
        ({"pool": 0}, "pool=0"),
        ({"pool": 1.5}, "pool=1.5"),
        ({"pack": "time"}, "binary=True"),
        ({"pack": "rows", "binary": True}, "'time' or 'channels'"),
    ],
)
def test_bad_settings_are_named(toy, settings, message):
    with pytest.raises(sv.SettingsError, match=message):
        sv.rasterize(toy, **settings)


def test_rasters_too_large_for_memory_are_refused(toy):
    with pytest.raises(sv.SettingsError, match="GiB"):
        sv.rasterize(toy[np.zeros(10_000, int)], dt_ms=0.01, duration_ms=1000)
