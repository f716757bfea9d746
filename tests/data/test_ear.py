import tracemalloc

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import spikeviz as sv
from spikeviz.data.ear import membrane, nerve
from spikeviz.data.ear.sound import SilenceError, Sound
from spikeviz.data.ear.trimming import find_word
from tests.files import spikes, vowel, write_sound, write_zip


def heard(wave, rate=48_000, **options):
    return sv.encode(wave, rate_hz=rate, **options)[0]


@pytest.mark.parametrize(("hz", "channel"), [(120, 690), (500, 480), (3000, 250), (9000, 20)])
def test_the_membranes_response_is_the_published_formula(hz, channel):
    w = 2 * np.pi * hz

    def xi(x):
        return 1e9 * np.exp(-3 * x) - 3500 - 0.05 * w**2 - 1j * w * 0.15 * np.sqrt(1e9 * 0.05) * np.exp(-1.5 * x)

    def g(x):
        return w * np.sqrt(1 / (0.1 * xi(x)))

    def p(x):
        phase = 2 * g(0) / 3 + integrate.quad(g, 0, x, complex_func=True, limit=200)[0]
        return np.sqrt(phase / g(x)) * special.hankel1(0, phase)

    x, q = 3.5 * channel / 699, 2 * w / 3 * np.sqrt(2 / (0.1 * 1e9))
    z = np.sqrt(2e9 / 0.1) * (1j * special.j0(q) + special.y0(q)) / (special.j1(q) - 1j * special.y1(q))
    assert membrane.response(np.array([hz]))[0, channel] == pytest.approx(2 * w * z * p(x) / (xi(x) * p(0)), rel=1e-4)


def test_windows_give_what_one_fft_of_the_whole_clip_gives():
    hz = np.fft.rfftfreq(24_000, 1 / 48_000)
    noise = np.exp(2j * np.pi * np.random.default_rng(0).random(len(hz))) * (hz > 60) * (hz < 5900) / np.sqrt(hz + 100)
    wave = np.fft.irfft(noise) * np.pad(np.hanning(14_000), (7000, 3000))
    filtered = membrane.response(hz[:3000].clip(1)) * np.fft.rfft(wave)[:3000, None]
    expected = np.fft.ifft(filtered, 12_000, axis=0).real
    windows = zip(range(0, 12_000, membrane.HOP), membrane.spectra(np.array_split(wave, 7)), strict=False)
    found = np.vstack(
        [np.hstack([membrane.velocity(one, group, 12_000 - at) for group in membrane.filters()]) for at, one in windows]
    )
    assert (np.linalg.norm(found - expected, axis=0) / np.linalg.norm(expected, axis=0)).max() < 0.02


@given(st.integers(0, 40), st.floats(0, 0.75, width=32))
def test_the_fibres_are_drawn_from_a_binomial(n, p):
    draws, fired = np.arange(2**16, dtype=np.uint16), np.empty(2**16, np.float32)
    nerve.binomial(np.full(2**16, n, np.float32), np.full(2**16, p, np.float32), draws, fired)
    shares = np.bincount(fired.astype(int), minlength=n + 1) / 2**16
    np.testing.assert_allclose(shares, stats.binom.pmf(np.arange(n + 1), n, p), atol=1e-4)


def test_the_nerve_fires_as_a_plain_loop_over_single_fibres_does():
    dt, rng = 1 / 24_000, np.random.default_rng(0)
    velocity = np.sin(np.arange(2400) * dt * 2 * np.pi * 400)[:, None] * np.repeat([0, 10, 60], 150)
    k = 2000 * 5 / 305
    c = 5.05 * k / (2500 * k + 5.05 * 9080)
    q, w, current, potential, count = c * 9080 / k, c * 6580 / 66.3, 0, 0, 0
    fibre_fired, cell_fired = np.full((40, 450), -99), np.full(450, -99)
    for t, now in enumerate(velocity):
        k = 2000 * (s := np.maximum(now + 5, 0)) / (s + 300)
        q, c, w = (
            q + dt * (5.05 * np.maximum(1 - q, 0) - k * q + 66.3 * w),
            c + dt * (k * q - 9080 * c),
            w + dt * (6580 * c - 66.3 * w),
        )
        firing = (rng.random((40, 450)) < 50_000 * c * dt) & (t - fibre_fired >= 24)
        fibre_fired[firing] = t
        current = current * np.exp(-dt / 0.5e-3) + firing.sum(axis=0)
        potential = (potential * np.exp(-dt / 1e-3) + current * dt * 13_000 / 40) * (t - cell_fired > 24)
        cell_fired[potential >= 1] = t
        count, potential = count + (potential >= 1), potential * (potential < 1)
    cells = nerve.Nerve(450, rng)
    found = sum(cells.spikes(part).sum(axis=0) for part in np.array_split(velocity.astype(np.float32), 7))
    np.testing.assert_allclose(found.reshape(3, -1).mean(axis=1), count.reshape(3, -1).mean(axis=1), 0.04, 0.15)


def test_a_higher_pitch_is_a_lower_channel():
    low, high = (np.median(heard(vowel(hz)).channels) for hz in (300, 2400))
    assert 450 < low < 600 and 150 < high < 320


def test_the_seed_and_the_sound_decide_the_noise():
    first = heard(vowel())
    assert first.digest == heard(vowel()).digest != heard(vowel(), seed=1).digest
    assert len(heard(vowel(), seed=1).times_ms) == pytest.approx(len(first.times_ms), rel=0.05)


@pytest.mark.parametrize(
    ("name", "rate", "tracks", "options"),
    [
        ("a.WAV", 8000, 1, {"subtype": "PCM_U8"}),
        ("a.flac", 44_100, 2, {}),
        ("a.ogg", 22_050, 2, {}),
        ("a.wav", 96_000, 1, {"subtype": "FLOAT"}),
    ],
)
def test_rate_tracks_loudness_and_format_do_not_matter(tmp_path, name, rate, tracks, options):
    wave = vowel(rate=rate)[:, None] * [0.9, 0.2][:tracks]
    sample, clean = sv.load(write_sound(tmp_path / name, wave, rate, **options))[0], heard(vowel())
    assert len(sample.times_ms) == pytest.approx(len(clean.times_ms), rel=0.06)
    assert (sample.channels.mean(), sample.times_ms.mean()) == pytest.approx(
        (clean.channels.mean(), clean.times_ms.mean()), rel=0.04
    )


def test_a_long_clip_takes_no_more_memory_than_its_spikes(tmp_path):
    peaks = []
    for seconds in (1, 1, 8):
        data = sv.load(write_sound(tmp_path / f"{seconds}.wav", vowel(seconds=seconds)))
        tracemalloc.start()
        count = len(data[0].times_ms)
        peaks.append(tracemalloc.get_traced_memory()[1] - 24 * count)
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_folder_becomes_a_file_in_the_shd_layout(tmp_path):
    for word, hz in (("fu\u0308nf", 300), ("eins", 1000)):
        for speaker in (2, 10):
            write_sound(tmp_path / "audio" / word / f"speaker-{speaker}_x.wav", vowel(hz + speaker))
        (tmp_path / "audio" / word / ".DS_Store").write_text("junk")
        (tmp_path / "audio" / word / "._speaker-2_x.wav").write_text("junk")
    data = sv.encode(tmp_path / "audio", tmp_path / "mine.h5")
    assert (data.class_names, data.labels.tolist(), data.n_channels) == (["eins", "fünf"], [0, 0, 1, 1], 700)
    assert (data.speakers.tolist(), data.ids[1]) == ([2, 10, 2, 10], "eins/speaker-10_x.wav")
    with h5py.File(tmp_path / "mine.h5") as file:
        np.testing.assert_allclose(file["spikes/times"][3] * 1000, data[3].times_ms)
        assert file["extra/keys"][1].decode() == "fünf" and 0.25 < file["spikes/times"][3].max() <= 0.3
    zipped = sv.load(write_zip(tmp_path / "audio.zip", tmp_path / "audio", "my words/"))
    assert zipped.fingerprint == data.fingerprint
    assert spikes(sv.encode(tmp_path / "audio" / "eins" / "speaker-10_x.wav")) == spikes(data[1:2])
    with pytest.raises(sv.StorageError, match="exists"):
        sv.encode(tmp_path / "audio", tmp_path / "mine.h5")


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff", ".ogg"])
def test_a_cut_off_sound_is_named_and_nothing_is_written(tmp_path, suffix):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 48_000)
    path = write_sound(tmp_path / "audio" / "word" / f"cut{suffix}", noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(sv.DataError, match=rf"word/cut\{suffix}.*cut off"):
        sv.encode(tmp_path / "audio", tmp_path / "out" / "x.h5")
    assert not list(tmp_path.glob("out/*"))


def test_what_cannot_be_heard_is_refused(tmp_path, toy_folder):
    (tmp_path / "memo.m4a").write_bytes(b"\0\0\0\x20ftypM4A " * 9)
    for audio, options, message in [
        (np.zeros(999), {"rate_hz": 8000}, "only silence"),
        (np.zeros(0), {"rate_hz": 8000}, "only silence"),
        (np.full(999, np.nan), {"rate_hz": 8000}, "NaN"),
        (vowel(), {}, "needs its rate"),
        (vowel(), {"rate_hz": 48}, "48 Hz is not"),
        (np.ones((2, 9000)), {"rate_hz": 8000}, r"\(time, track\)"),
        (np.ones(3_700_000, np.int16), {"rate_hz": 1000}, "past the limit"),
        (tmp_path, {}, "memo.m4a.*not WAV"),
        (toy_folder, {}, "holds no sound"),
    ]:
        with pytest.raises(sv.SpikevizError, match=message):
            sv.encode(audio, **options)[0]


@given(st.floats(0, 2), st.floats(0.1, 1), st.sampled_from([0, 1e-3, 1e-2]), st.sampled_from([0, 0.2]))
def test_the_word_is_found_in_noise_beside_a_click(before, gain, noise, offset):
    word = np.r_[vowel(seconds=0.2), np.zeros(4800), vowel(seconds=0.1)]
    wave = np.r_[np.zeros(int(before * 48_000)), word, np.zeros(48_000)]
    wave[-9000:-8990] = 0.9
    wave = gain * (wave + np.random.default_rng(0).normal(0, noise, len(wave))) + offset
    part = find_word(Sound.from_array(wave, 48_000))
    assert part.start / 48_000 == pytest.approx(max(before - 0.03, 0), abs=0.015)
    assert part.stop / 48_000 == pytest.approx(before + 0.49, abs=0.015)


@pytest.mark.parametrize("level", [0, 1e-5, 3e-3])
def test_a_quiet_room_holds_no_word(level):
    room = np.r_[np.zeros(9000), np.random.default_rng(0).normal(0, level, 48_000)]
    with pytest.raises(SilenceError, match="No word"):
        heard(room, trim=True)


def test_a_steady_tone_is_kept_whole():
    assert heard(vowel(), trim=True).duration_ms > 280
