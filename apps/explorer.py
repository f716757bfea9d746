"""panel serve apps/explorer.py [--args DATA ...]"""

import sys

from spikeviz.ui.server import page

page(sys.argv[1:]).servable(title="spikeviz")
