"""Serve the explorer."""

import gc
import ipaddress
import signal
import socket
import sys
from collections.abc import Sequence
from typing import Any

import panel as pn

from spikeviz.data.options import Options
from spikeviz.errors import SpikevizError
from spikeviz.training.limits import Limits
from spikeviz.ui.catalog import Catalog
from spikeviz.ui.explorer import Explorer
from spikeviz.ui.parts import Text
from spikeviz.ui.uploads import limit_bytes

# Everything imported so far lives as long as the server. Left to the collector, it costs 0.2 s in each full pass.
gc.freeze()


def page(offers: Sequence[str], options: Options | None = None, *, trusted: bool = False) -> Any:
    """One visitor's explorer. Unless `trusted`, it opens only `offers`, or SHD and the demo if there are none."""
    try:
        catalog = Catalog(offers, trusted=trusted, options=options)
        limit_bytes(), Limits.of_server()
    except SpikevizError as error:
        print(f"spikeviz: {error}", flush=True)
        return Text(
            "This server cannot use the data or the settings that it was started with. Its log says why.", "error"
        )
    query = {name: values[-1].decode(errors="replace") for name, values in pn.state.session_args.items() if values}
    explorer = Explorer(catalog, query=query)
    pn.state.on_session_destroyed(lambda context: explorer.state.close())
    return explorer.__panel__()


def _hosts_page(offers: Sequence[str], options: Options, names: Sequence[str]) -> Any:
    """Any website can point a name of its own at this machine, and Tornado 6.6 lets its socket in."""
    document: Any = pn.state.curdoc
    if document.session_context.request.host_name.strip("[]") not in names:
        return Text("This explorer answers only as localhost. To use another name, pass --allow-origin.", "error")
    return page(offers, options, trusted=True)


def serve(
    offers: Sequence[str], options: Options, *, address: str, port: int, origins: Sequence[str], browser: bool
) -> None:
    """Serve until interrupted. Paths can be opened only if nothing but this machine can reach the page."""
    (
        Catalog(offers, options=options),
        limit_bytes(),
        Limits.of_server(),
    )  # a bad one is an error here, and not in the browser
    try:
        host = ipaddress.ip_address("127.0.0.1" if address == "localhost" else address)
        with socket.create_server(
            (str(host), port), family=socket.AF_INET6 if host.version == 6 else socket.AF_INET
        ) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError, ValueError) as error:
        raise SpikevizError(
            f"Cannot listen on {address}, port {port} ({error}). Try another --port or --address."
        ) from error
    names = ["localhost", "127.0.0.1", address, *([] if host.is_loopback else [socket.gethostname().lower()])]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that runs are saved, and uploads deleted
    pn.serve(
        {
            "/": lambda: (
                _hosts_page(offers, options, names) if host.is_loopback and not origins else page(offers, options)
            )
        },
        address=str(host),
        port=port,
        websocket_origin=[*(f"{name}:{port}" for name in names if ":" not in name), *origins],
        show=browser,
        title="spikeviz",
    )
