"""Make the demo dataset, and the explorer's example of sound. Needs espeak-ng; the bundled files are from 1.51.

python scripts/make_demo.py
"""

import io
import subprocess
import zlib

import numpy as np
import soundfile
from scipy import signal

import spikeviz as sv
from spikeviz.data.formats import demo

ENGLISH = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
GERMAN = ["null", "eins", "zwei", "drei", "vier", "fuenf", "sechs", "sieben", "acht", "neun"]
ACCENTS = ["en-gb", "en-us", "en-gb-x-rp", "en-us", "en-gb-scotland", "en-us-nyc", "en-gb-x-gbclan"]
# One voice from each family of espeak-ng's variants, so that no voice has a near twin in the other split.
VOICES = {
    "train": "adam Alex Alicia Andrea Andy antonio aunty belinda benjamin boris caleb david Denis Diogo ed Gene "
    "gustave Henrique Hugo iven Jacky john kaukovalta Lee linda marcelo Marco max Michael michel miguel Mike Nguyen "
    "pablo paul quincy rob steph zac f1 f2 f3 f5 m1 m2 m3 m5 m6 m7 klatt",
    "test": "Annie anika f4 grandpa m4 Mario norbert pedro sandro shelby travis victor",
}
RATE_HZ = 22_050


def speak(word: str, voice: str, number: int) -> np.ndarray:
    """A voice has its accent, pitch, pace, vocal tract and microphone. Each word varies a little around those."""
    own, take = (np.random.default_rng(zlib.crc32(key.encode())) for key in (voice, voice + word))
    language = ACCENTS[number % len(ACCENTS)] if word in ENGLISH else "de"
    pitch, pace = own.uniform(30, 70) + take.uniform(-8, 8), own.uniform(115, 165) * take.uniform(0.88, 1.12)
    text = word.replace("ue", "ü") + take.choice([".", ".", ",", "!", "?"])
    command = [
        "espeak-ng",
        "--stdout",
        "-v",
        f"{language}+{voice}",
        "-p",
        f"{pitch:.0f}",
        "-s",
        f"{pace:.0f}",
        "-a",
        "60",
    ]
    wave, rate_hz = soundfile.read(io.BytesIO(subprocess.check_output([*command, text])))
    assert rate_hz == RATE_HZ
    wave = signal.resample(wave, round(len(wave) * own.uniform(0.93, 1.07)))
    wave = signal.lfilter([1], [1, -own.uniform(0, 0.6)], wave)
    loud = np.flatnonzero(np.abs(wave) > 0.02 * np.abs(wave).max())
    silence = (take.uniform([0.03, 0.07], [0.08, 0.18]) * RATE_HZ).astype(int)
    wave = np.pad(wave[loud[0] : loud[-1]], silence)
    return wave + take.normal(0, wave.std() * 10 ** (-own.uniform(36, 50) / 20), len(wave))


def main() -> None:
    first = 0
    for split, names in VOICES.items():
        voices = dict(enumerate(names.split(), first))
        first += len(voices)
        takes = [(label, number) for number in voices for label in range(20)]
        waves = (speak((ENGLISH + GERMAN)[label], voices[number], number) for label, number in takes)
        gaps, steps = zip(*(demo.pack(sv.encode(wave, rate_hz=RATE_HZ)[0]) for wave in waves), strict=True)
        labels, speakers = np.array(takes).T
        about = {"labels": labels, "speakers": speakers, "names": ENGLISH + GERMAN, "steps": steps}
        np.savez_compressed(demo.FILES[split], gaps=np.concatenate(gaps), ends=np.cumsum(list(map(len, gaps))), **about)
        print(sv.analysis.summarize(sv.load("demo", split)))
    example = np.pad(speak("seven", "travis", 1), RATE_HZ // 3)
    soundfile.write(demo.FOLDER / "example.flac", example / np.abs(example).max() / 2, RATE_HZ)


if __name__ == "__main__":
    main()
