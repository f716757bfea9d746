"""The ear that made SHD: sound in, 700 channels of spikes out.

After Cramer, Stradmann, Schemmel and Zenke (arXiv 1910.07407).
"""

CHANNELS = 700
SOUND_HZ = 48_000
STEP_HZ = 24_000
"""The rate of everything behind the basilar membrane."""
