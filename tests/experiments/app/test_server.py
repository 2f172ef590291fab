import http.client
from contextlib import closing
from urllib.parse import urlsplit

import pytest


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {}, 200),
        ("/", {"Host": "other.test"}, 403),
        ("/", {"Origin": "http://other.test"}, 403),
        ("/reports/unknown/report.html", {}, 404),
    ],
)
def test_only_the_apps_own_pages_are_answered(site, path, headers, status):
    with closing(http.client.HTTPConnection(urlsplit(site.url).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        assert connection.getresponse().status == status
