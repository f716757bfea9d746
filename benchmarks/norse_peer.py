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
graph, rasters, dt = nir.read(graph), np.load(rasters), float(dt_ms) / 1000
# Norse 1.1 passes over LI nodes without a word, so its own cell for them is added here.
rate = torch.tensor(1 / graph.nodes["readout"].tau, dtype=torch.float32)
leak = norse.torch.LIBoxCell(norse.torch.LIBoxParameters(rate), dt=dt)
network = norse.torch.from_nir(graph, dt=dt)
started, readouts = time.perf_counter(), []
with torch.no_grad():
    for first in range(0, len(rasters), 256):
        state, leaked, steps = None, None, []
        for counts in rasters[first : first + 256].swapaxes(0, 1):
            drive, state = network(torch.tensor(counts, dtype=torch.float32), state)
            readout, leaked = leak(drive, leaked)
            steps.append(readout.numpy())
        readouts.append(np.stack(steps, axis=1))
seconds = time.perf_counter() - started
np.save(out, np.concatenate(readouts))
print(json.dumps(seconds))
