"""Start as a web server's process does, serve the front page, and print the peak memory."""

from io import BytesIO

from django.core.wsgi import get_wsgi_application

from benchmarks.bench.probes.process import get_peak_mib

request = {"REQUEST_METHOD": "GET", "PATH_INFO": "/", "HTTP_HOST": "testserver"}
response = get_wsgi_application()({**request, "wsgi.input": BytesIO()}, lambda *headers: None)
assert response.status_code == 200, response.status_code
print(get_peak_mib())
