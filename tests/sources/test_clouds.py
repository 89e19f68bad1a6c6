"""GCS and Azure against a mock of their reading calls, and what requests a query makes."""

import hashlib
import io
import re
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from harness import by_id, mock, sample, serve_wimble
from pyarrow import parquet

MODIFIED = "Mon, 01 Jan 2024 00:00:00 GMT"
TOKEN = "a-secret-token"
ROWS = sample(40_000)


def contents():
    for part in range(2):
        parquet.write_table(ROWS.slice(part * 20_000, 20_000), buffer := io.BytesIO())
        yield f"t/{part}/rows.parquet", buffer.getvalue()


OBJECTS = dict(contents())


def tag(name):
    return hashlib.sha256(OBJECTS[name]).hexdigest()


def listing(query):
    prefix = query.get("prefix", "")
    names = [name for name in OBJECTS if name.startswith(prefix)]
    folders = {name[: name.index("/", len(prefix)) + 1] for name in names if "/" in name[len(prefix) :]}
    if "delimiter" in query:
        names = [name for name in names if not name.startswith(tuple(folders))]
    else:
        folders = set()
    if "comp" in query:
        blob = (
            "<Blob><Name>{}</Name><Properties><Last-Modified>{}</Last-Modified><Etag>{}</Etag>"
            "<Content-Length>{}</Content-Length><Content-Type>x</Content-Type></Properties></Blob>"
        )
        items = [blob.format(name, MODIFIED, tag(name), len(OBJECTS[name])) for name in names]
        items += [f"<BlobPrefix><Name>{folder}</Name></BlobPrefix>" for folder in folders]
        return f"<EnumerationResults><Prefix>{prefix}</Prefix><Blobs>{''.join(items)}</Blobs></EnumerationResults>"
    item = '<Contents><Key>{}</Key><LastModified>2024-01-01T00:00:00Z</LastModified><ETag>"{}"</ETag><Size>{}</Size>'
    items = [item.format(name, tag(name), len(OBJECTS[name])) + "</Contents>" for name in names]
    items += [f"<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>" for folder in folders]
    return f"<ListBucketResult>{''.join(items)}</ListBucketResult>"


def answer(request):
    url = urlsplit(request.path)
    query, name = dict(parse_qsl(url.query)), unquote(url.path).removeprefix("/box").strip("/")
    if TOKEN not in request.path + str(request.headers):
        return 403, {}, f"refused: {request.path} {request.headers}".encode()
    if not name:
        return 200, {}, listing(query).encode()
    first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
    headers = {"Content-Range": f"bytes {first}-{last}/{len(OBJECTS[name])}", "Last-Modified": MODIFIED}
    return 206, {**headers, "ETag": f'"{tag(name)}"'}, OBJECTS[name][first : last + 1]


CLOUDS = {
    "s3a://box": lambda url, token: {
        "fs.s3a.endpoint": url,
        "fs.s3a.access.key": "me",
        "fs.s3a.secret.key": "unchecked",
        "fs.s3a.session.token": token,
    },
    "gs://box": lambda url, token: {"fs.gs.storage.root.url": url, "fs.gs.auth.access.token": token},
    "abfss://box@account.invalid": lambda url, token: {
        "fs.azure.endpoint": url,
        "fs.azure.sas.fixed.token": f"sig={token}",
    },
}


@pytest.mark.parametrize("connection", CLOUDS)
def test_a_query_makes_few_requests_and_retries(wimble, connection):
    requests = []

    def unsteady(request):
        requests.append(request.headers["Range"] or "list")
        return (503, {}, b"") if len(requests) == 1 else answer(request)

    with mock(unsteady) as url:
        wimble.storage("cloud", type="file", connection=connection, config=CLOUDS[connection](url, TOKEN))
        # Cold: one that fails, three listings, and for each file its footer and its columns. Hot: the listings.
        for expected in [1 + 3 + 2 * 2, 8 + 3]:
            assert wimble.records("SELECT id, price, day, year, region FROM cloud.t") == by_id(ROWS)
            assert len(requests) == expected, requests


@pytest.mark.parametrize("connection", CLOUDS)
def test_a_refusal_that_quotes_the_request_shows_no_secret(wimble, connection):
    with mock(answer) as url:
        wimble.storage("cloud", type="file", connection=connection, config=CLOUDS[connection](url, "a-wrong-token"))
        message = wimble.fails("SELECT * FROM cloud.t", "42501")
        assert 'storage "cloud"' in message and "a-wrong-token" not in message


def test_after_a_restart_only_listings_are_asked_for(tmp_path, monkeypatch):
    parquet.write_table(rows := sample(300_000), buffer := io.BytesIO(), compression="none", row_group_size=100_000)
    monkeypatch.setitem(OBJECTS, "large.parquet", buffer.getvalue())
    reads = []

    def counted(request):
        reads.extend(filter(None, [request.headers["Range"]]))
        return answer(request)

    def reads_of_a_new_server(url, **properties):
        reads.clear()
        with serve_wimble(tmp_path, tmp_path / "state") as wimble:
            wimble.storage(
                "cloud", type="file", connection="s3a://box", config=CLOUDS["s3a://box"](url, TOKEN) | properties
            )
            query = "SELECT max(l.id), count(l.region), (SELECT count(region) FROM cloud.t) FROM cloud.large l"
            counts = [len(table) - table["region"].null_count for table in (rows, ROWS)]
            assert wimble.rows(query) == [(299_999, *counts)]
        return len(reads)

    with mock(counted) as url:
        cold = reads_of_a_new_server(url)
        assert cold > 0 and reads_of_a_new_server(url) == 0
        # What one key has read is not given to another.
        assert reads_of_a_new_server(url, **{"fs.s3a.access.key": "another"}) == cold
