"""Chromium against the example site, which sends a strict Content-Security-Policy."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.test import Client
from playwright.sync_api import expect, sync_playwright

from tests.admin.helpers import fail_on_missing_template_variables

__all__ = ["fail_on_missing_template_variables"]

expect.set_options(timeout=20_000)


class PageFactory:
    """Open pages as different users. `errors` collects console errors and cross-origin requests."""

    def __init__(self, browser, base_url):
        self.browser, self.base_url, self.errors = browser, base_url, []

    def open_page(self, user, path, **options):
        client = Client()
        client.force_login(user)
        cookie_name = settings.SESSION_COOKIE_NAME
        context = self.browser.new_context(base_url=self.base_url, **options)
        context.add_cookies(
            [
                {
                    "name": cookie_name,
                    "value": client.cookies[cookie_name].value,
                    "url": self.base_url,
                }
            ]
        )
        page = context.new_page()
        page.on(
            "console", lambda message: message.type == "error" and self.errors.append(message.text)
        )
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("request", self._check_host)
        assert "default-src" in page.goto(path).headers["content-security-policy"]
        return page

    def _check_host(self, request):
        if not request.url.startswith(f"{self.base_url}/"):
            self.errors.append(request.url)


@contextmanager
def launch_chromium():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on the PATH."
    with pytest.MonkeyPatch.context() as monkeypatch, sync_playwright() as playwright:
        monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright runs an event loop
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page_factory(stack):
    base_url = stack.start_site()
    with launch_chromium() as browser:
        page_factory = PageFactory(browser, base_url)
        yield page_factory
    assert page_factory.errors == []


def press_key(page, key):
    """Press `key` once the queue accepts decisions."""
    expect(page.locator(".locked")).to_have_count(0)
    page.keyboard.press(key)


def assert_accessible(page):
    violations = Axe().run(page).response["violations"]
    serious = [
        (page.url, violation["id"], node["html"][:150], node["failureSummary"])
        for violation in violations
        for node in violation["nodes"]
        if violation["impact"] in ("serious", "critical")
    ]
    assert serious == []
