"""A hub that sends too much, or points elsewhere."""

import json
import shutil
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from mock_hub import Handler, Hub, blob_id

MIB = 1 << 20


@pytest.fixture(autouse=True)
def model(hub):
    hub.files = {"m.gguf": b"weights"}


def list_pages(hub, pages):
    """The hub lists these pages, each some bytes, in place of its own."""

    def send(index):
        link = {"Link": f'<{hub.url}/next>; rel="next"'} if index + 1 < len(pages) else {}
        return lambda h: h.reply(200, pages[index], link)

    hub.api_faults = [Handler.answer, *map(send, range(len(pages)))]


def own_page(hub):
    return json.dumps([hub.entry("m.gguf")]).encode()


def test_the_size_of_a_reply(hub):
    list_pages(hub, [own_page(hub).ljust(8 * MIB + 1)])
    assert "reply is over 8 MiB" in hub.refusal()
    list_pages(hub, [own_page(hub).ljust(8 * MIB)])
    assert hub.pull().read_bytes() == b"weights"


def test_the_size_of_all_pages(hub):
    list_pages(hub, [b"[]".ljust(8 * MIB)] * 8 + [b" "])
    assert "list of files is over 64 MiB" in hub.refusal()
    assert not hub.api_faults  # the page that reached the limit was accepted


def test_pages_without_end(hub):
    list_pages(hub, [b"[]"] * 1000 + [own_page(hub)])
    assert "over 1000 pages" in hub.refusal()
    assert len(hub.requests) == 1 + 1000


def test_the_number_of_files(hub):
    page = json.dumps([{"type": "file"}] * 10_000).encode()
    list_pages(hub, [page] * 10 + [own_page(hub)])
    assert "over 100000 files" in hub.refusal()
    assert not hub.api_faults  # the page that reached the limit was accepted


def test_the_size_of_headers(hub):
    hub.api_faults = [lambda h: h.reply(200, b"{}", {f"X-{i}": "x" * 1024 for i in range(256)})]
    assert "over 256 KiB of headers" in hub.refusal()


def test_the_number_of_redirects(hub):
    hops = [lambda h: h.reply(302, b"", {"Location": h.path})] * 11
    hub.file_faults = hops[:]
    assert "too many redirects: over 10" in hub.refusal()
    hub.file_faults = hops[:10]
    assert hub.pull().read_bytes() == b"weights"


def test_a_long_wait_is_named(hub):
    hub.api_faults = [lambda h: h.reply(429, b"", {"Retry-After": 31})]
    assert "a wait of 31 s" in hub.refusal()
    hub.api_faults = [lambda h: h.reply(429, b"", {"Retry-After": "Fri, 31 Dec 2100 23:59:59 GMT"})]
    assert "too many requests" in hub.refusal()


@pytest.mark.parametrize("name", ["\x1b[2J.gguf", "\x9b2J.gguf", "a\n.gguf", "./m.gguf", "a//m.gguf"])
def test_odd_names_are_not_offered(hub, name):
    hub.files = {name: b"weights"}
    assert "no GGUF model" in hub.refusal()


def test_no_download_goes_through_a_link(hub, tmp_path):
    partial = hub.cache / "models--owner--tiny/blobs" / f"{blob_id('m.gguf', b'weights')}.incomplete"
    partial.parent.mkdir(parents=True)
    partial.symlink_to(tmp_path / "mine")
    assert "cannot create" in hub.refusal()
    assert not (tmp_path / "mine").exists()


@pytest.mark.parametrize("header", ["Location", "Link"])
@pytest.mark.parametrize("kind", ["port", "host", "user"])
def test_the_token_goes_to_no_other_origin(hub, header, kind):
    if kind == "host" and sys.platform != "linux":
        pytest.skip("needs a second loopback address")
    with Hub(address=("127.0.0.2", hub.server_port) if kind == "host" else ("127.0.0.1", 0)) as other:
        other.files = hub.files
        origin = f"{hub.url}@{urlsplit(other.url).netloc}" if kind == "user" else other.url
        hub.api_faults = [
            Handler.answer,
            lambda h: (
                h.reply(302, b"", {header: origin + h.path})
                if header == "Location"
                else h.reply(200, b"[]", {header: f'<{origin}{h.path}>; rel="next"'})
            ),
        ]
        assert hub.pull(HF_TOKEN="secret").read_bytes() == b"weights"
    (elsewhere,) = other.requests
    assert elsewhere.authorization is None or elsewhere.authorization.startswith("Basic ")
    assert hub.downloads()[0].authorization == "Bearer secret"


@pytest.mark.parametrize("scheme", ["ftp", "gopher", "dict"])
def test_other_schemes_are_not_followed(hub, scheme):
    hub.file_faults = [lambda h: h.reply(302, b"", {"Location": hub.url.replace("http", scheme) + h.path})]
    assert "not https" in hub.refusal()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")
def test_https_is_verified_and_never_left(hub, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
    names = ("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Hub(context) as secure:
        secure.files = hub.files
        assert "cannot verify" in hub.refusal(HF_ENDPOINT=secure.url)
        settings = {"HF_ENDPOINT": secure.url, "CURL_CA_BUNDLE": certificate, "HF_TOKEN": "secret"}
        secure.file_faults = [lambda h: h.reply(302, b"", {"Location": hub.url + h.path})]
        assert "not https" in hub.refusal(**settings)
        secure.api_faults = [
            Handler.answer,
            lambda h: h.reply(200, b"[]", {"Link": f'<{hub.url}>; rel="next"'}),
        ]
        assert "not https" in hub.refusal(**settings)
        assert hub.pull(**settings).read_bytes() == b"weights"
    assert not hub.requests
