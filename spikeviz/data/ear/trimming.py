"""Find the word in a recording."""

import numpy as np

from spikeviz.data.ear import SOUND_HZ
from spikeviz.data.ear.sound import SilenceError, Sound

FRAME = SOUND_HZ // 100
# In frames of 10 ms. The margins are those of SHD's recordings, and a stop inside a word is shorter than the pause.
BEFORE, AFTER, PAUSE = 3, 9, 25
# In dB: full scale for the first two, and differences for the others.
SILENT, LOUD, BELOW_PEAK, ABOVE_NOISE = -60, -35, 35, 8


def find_word(sound: Sound) -> slice:
    """The loudest stretch between pauses, in frames at `SOUND_HZ`. Steady, loud sound is kept whole."""
    power, rest = [np.zeros(0)], np.zeros(0, np.float32)
    for block in sound.blocks():
        rest = np.concatenate([rest, block])
        whole, rest = np.split(rest, [len(rest) // FRAME * FRAME])
        power.append(whole.reshape(-1, FRAME).var(axis=1, dtype=np.float64))
    powers = np.concatenate(power)
    levels = 10 * np.log10(powers + 1e-20)
    peak = levels.max(initial=-np.inf)
    # A microphone that is starting up gives zeros, which are not the level of its noise.
    noise = np.percentile(levels[levels > -120], 10) if peak > SILENT else peak
    steady = peak < noise + 2 * ABOVE_NOISE
    if peak <= SILENT or (steady and peak < LOUD):
        raise SilenceError(f"No word can be heard in {sound.name}: it holds only silence or faint noise.")
    loud = np.flatnonzero(levels > (peak - BELOW_PEAK if steady else max(peak - BELOW_PEAK, noise + ABOVE_NOISE)))
    word = max(np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE) + 1), key=lambda frames: powers[frames].sum())
    return slice(max(int(word[0]) - BEFORE, 0) * FRAME, (int(word[-1]) + 1 + AFTER) * FRAME)


def cut(sound: Sound, part: slice) -> Sound:
    """That part of the sound, without any constant offset."""
    start, pieces = 0, []
    for block in sound.blocks():
        pieces.append(block[max(part.start - start, 0) : max(part.stop - start, 0)].copy())
        start += len(block)
    wave = np.concatenate(pieces)
    return Sound.from_array(wave - wave.mean(), SOUND_HZ, sound.name)
