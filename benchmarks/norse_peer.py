"""Run a NIR file in Norse. It imports nothing of spikeviz, so it can have an environment of its own.

python benchmarks/norse_peer.py GRAPH.nir RASTERS.npy DT_MS READOUT.npy
"""

import json
import sys
import time

import nir
import norse.torch
import numpy as np
import torch

graph, rasters, dt_ms, out = sys.argv[1:]
network, rasters = norse.torch.from_nir(nir.read(graph), dt=float(dt_ms) / 1000), np.load(rasters)
started, readouts = time.perf_counter(), []
with torch.no_grad():
    for first in range(0, len(rasters), 256):
        state, steps = None, []
        for counts in rasters[first : first + 256].swapaxes(0, 1):
            readout, state = network(torch.tensor(counts, dtype=torch.float32), state)
            steps.append(readout.numpy())
        readouts.append(np.stack(steps, axis=1))
seconds = time.perf_counter() - started
np.save(out, np.concatenate(readouts))
print(json.dumps(seconds))
