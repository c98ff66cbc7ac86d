"""Reading and touching the pages, as a user would."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

upright = pytest.mark.parametrize("visit", ["desktop", "phone"], indirect=True)
AWKWARD = "it's <img src=x onerror=alert(1)> $(date) & <!--"


def shown(page, frame=None, view=None):
    """Waits for the report's picture, and returns its frame's number."""
    for name, value in (("frame", frame), ("view", view)):
        wanted = re.compile(".") if value is None else str(value)
        expect(page.locator("#picture")).to_have_attribute(f"data-{name}", wanted)
    return int(page.get_attribute("#picture", "data-frame"))


def rgb_of(canvas):
    read = (
        "c => [c.height, c.width, [...c.getContext('2d').getImageData(0,0,c.width,c.height).data]]"
    )
    height, width, values = canvas.evaluate(read)
    return np.array(values).reshape(height, width, 4)[..., :3]


def on_timeline(page, share):
    """The position of a share of the timeline's window."""
    return {"x": 50 + share * (page.locator("#timeline").bounding_box()["width"] - 56), "y": 20}


def swipe(page, x, y, right=0, down=0):
    browser = page.context.new_cdp_session(page)
    path = [[{"x": x + right * step / 6, "y": y + down * step / 6}] for step in range(7)]
    kinds = ["touchStart", *["touchMove"] * 6, "touchEnd"]
    for kind, points in zip(kinds, [*path, []], strict=True):
        browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
