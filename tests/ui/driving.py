"""Drive a view as the browser would."""

import base64
import time


def settle(view, condition=lambda: True):
    """Do what the browser's heartbeat does, until nothing is pending."""
    deadline = time.monotonic() + 60
    while True:
        view.state.tick()
        if not view.state.poll_ms and condition():
            return view
        assert time.monotonic() < deadline
        time.sleep(0.02)


def shown(view):
    view.__panel__().get_root()
    return settle(view)


def visit(explorer, place):
    explorer.places.value = place
    return settle(explorer).views[place]


def trained(explorer, **settings):
    explorer.state.settings = {"epochs": 2, "hidden": "32", **settings}
    explorer.controls.train.clicks += 1
    return settle(explorer).run


def upload(dropper, name, content, piece=50_000):
    for offset in range(0, len(content) or 1, piece):
        data = base64.b64encode(content[offset : offset + piece]).decode()
        dropper._handle_msg({"name": name, "size": len(content), "offset": offset, "data": data})
        if not dropper.reply[1]:
            break
