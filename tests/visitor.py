"""An HTTP client with cookies, for a running site."""

import json
import re
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener


class SiteClient:
    def __init__(self, base_url):
        self.base_url = base_url
        self.opener = build_opener(HTTPCookieProcessor(), ProxyHandler({}))
        self.path = ""  # of the last page, after redirects

    def get(self, path, data=None):
        with self.opener.open(self.base_url + path, data, timeout=30) as response:
            self.path = response.url.removeprefix(self.base_url)
            return response.read().decode()

    def get_json(self, path):
        """Return the JSON at `path`, or None if the response is 403 or 404."""
        try:
            return json.loads(self.get(path))
        except HTTPError as error:
            error.close()
            if error.code in (403, 404):
                return None
            raise

    def submit_form(self, path, action=None, **fields):
        """Submit `fields` with the CSRF token of the page at `path`, and return the response."""
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.get(path))[1]
        return self.get(
            action or path, urlencode({"csrfmiddlewaretoken": token, **fields}).encode()
        )

    def sign_up(self, name):
        self.submit_form("/signup/", username=name, password1="secret", password2="secret")
        return self
