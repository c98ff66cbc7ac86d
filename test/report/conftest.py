import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import Error, expect, sync_playwright

expect.set_options(timeout=30_000)  # for a busy machine

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 900}},
    "sideways": {"viewport": {"width": 750, "height": 342}, "has_touch": True, "is_mobile": True},
    "phone": {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True},
}


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, or else the one that `make test` downloads."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        try:
            launched = playwright.chromium.launch(executable_path=chromium)
        except Error as error:
            pytest.skip(
                "no Chromium starts: install your system's package 'chromium', or run "
                f"'playwright install --with-deps chromium' ({error.message.splitlines()[0]})"
            )
        yield launched


@contextmanager
def _visiting(browser, screen):
    """Opens a page offline. It may raise no error, and may not be wider than the screen."""
    context, errors = browser.new_context(offline=True, **SCREENS[screen]), []
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("requestfailed", lambda sent: errors.append(sent.url))

    def opened(path, fragment=""):
        page.goto(path.as_uri() + fragment)
        return page

    yield opened
    width = page.evaluate("document.documentElement.scrollWidth")
    context.close()
    assert (errors, width) == ([], SCREENS[screen]["viewport"]["width"])


@pytest.fixture(params=SCREENS)
def visit(browser, request):
    with _visiting(browser, request.param) as opened:
        yield opened


@pytest.fixture
def desktop(browser):
    with _visiting(browser, "desktop") as opened:
        yield opened


@pytest.fixture
def phone(browser):
    with _visiting(browser, "phone") as opened:
        yield opened
