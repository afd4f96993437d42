"""The HTTP sink, against Python's own server."""

import base64
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.credentials import Certificates, write_secret
from support.program import Millrace


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    at: float
    status: int = 0

    @property
    def key(self) -> str:
        return self.headers["Idempotency-Key"]

    @property
    def numbers(self) -> list[int]:
        return [row["seq"] for row in json.loads(self.body)]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, self.headers, body, time.monotonic())
        request.status = self.server.answer(request)
        self.server.requests.append(request)
        if request.status == HANG_UP:
            self.close_connection = True
            return
        self.send_response(request.status)
        for name, value in ANSWER_HEADERS.get(request.status, {}).items():
            self.send_header(name, value)
        answer = f"because{self.headers.get('Authorization', '')}".encode()
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


HANG_UP = 0
ANSWER_HEADERS = {429: {"Retry-After": "1"}, 307: {"Location": "/hook"}}


class Server(ThreadingHTTPServer):
    """Keeps every request, and gives each the status that `answer` chooses."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.answer: Callable[[Request], int] = lambda _: 200
        self.tls: ssl.SSLContext | None = None

    def finish_request(self, request, client_address) -> None:
        secured = self.tls.wrap_socket(request, server_side=True) if self.tls else request
        super().finish_request(secured, client_address)

    def accepted(self) -> list[int]:
        return [n for request in self.requests if request.status == 200 for n in request.numbers]


@pytest.fixture
def server() -> Iterator[Server]:
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def posting(url: str, count: int, settings: str = "", beside: str = "") -> str:
    return f"""
        steps:
          - {{name: rows, source: {{generate: {{count: {count}}}}}}}
          - {{name: out, sink: {{http: {{url: "{url}", {settings}}}, {beside}}}}}
    """


@pytest.mark.parametrize(
    ("settings", "beside", "content_type", "bodies"),
    [
        ("", "", "application/json", ['{"seq":0}', '{"seq":1}', '{"seq":2}']),
        ("batchSize: 2", "", "application/json", ['[{"seq":0},{"seq":1}]', '[{"seq":2}]']),
        ("batchSize: 2, jsonLines: true", "value: seq", "application/x-ndjson", ["0\n1\n", "2\n"]),
        ("batchSize: 2", "format: csv", "text/csv; charset=utf-8", ["seq\n0\n1\n", "seq\n2\n"]),
        ("headers: {content-type: a/b}", "format: text", "a/b", ["0", "1", "2"]),
    ],
)
def test_rows_are_posted_in_the_form_that_is_asked(
    millrace: Millrace,
    server: Server,
    settings: str,
    beside: str,
    content_type: str,
    bodies: list[str],
) -> None:
    millrace.run(posting(f"{server.url}/hook?a=b", 3, settings, beside))
    assert [request.body.decode() for request in server.requests] == bodies
    assert len({request.key for request in server.requests}) == len(bodies)
    for request in server.requests:
        assert (request.path, request.headers.get_all("Content-Type")) == (
            "/hook?a=b",
            [content_type],
        )


def test_large_rows_make_smaller_batches(millrace: Millrace, server: Server) -> None:
    millrace.run(posting(server.url, 5, "batchSize: 100", """value: "repeat('x', 400000)" """))
    assert [len(json.loads(request.body)) for request in server.requests] == [2, 2, 1]


def test_a_busy_server_gets_the_same_request_again(millrace: Millrace, server: Server) -> None:
    statuses = iter([200, 503, HANG_UP, 429, 200, 200])
    server.answer = lambda _: next(statuses)
    millrace.run(posting(server.url, 3, "batchSize: 1"))
    assert server.accepted() == [0, 1, 2]
    tries = server.requests[1:5]
    assert len({(request.key, request.body) for request in tries}) == 1
    assert tries[3].at - tries[2].at >= 1, "Retry-After"


def test_refused_rows_become_dead_letters_alone(millrace: Millrace, server: Server) -> None:
    bad = [0, 41, 42, 99]

    def answer(request: Request) -> int:
        return 413 if len(request.numbers) > 20 else 422 if {*bad} & {*request.numbers} else 200

    server.answer = answer
    millrace.run(posting(server.url, 100, "batchSize: 30"), status=3)
    assert server.accepted() == [n for n in range(100) if n not in bad]
    assert len({request.key for request in server.requests}) == len(server.requests)
    letters = millrace.dead_letters()
    assert [json.loads(letter["record"])["seq"] for letter in letters] == bad
    assert letters[0]["reason"] == 'the server answered 422 Unprocessable Entity: "because"'


def test_a_repeat_after_a_kill_has_the_same_key(millrace: Millrace, server: Server) -> None:
    job = posting(server.url, 50, "batchSize: 10")
    server.answer = lambda request: 200 if request.numbers[0] < 30 else 503
    process = millrace.start(job)
    process.wait_until("the fourth request", lambda: len(server.requests) > 3)
    process.kill()
    server.answer = lambda _: 200
    millrace.run(job, "--width", 2)
    by_key = {request.key: request.numbers for request in server.requests}
    assert [n for numbers in by_key.values() for n in numbers] == list(range(50))


def test_at_least_once_posts_at_once_and_outlasts_a_busy_server(
    millrace: Millrace, server: Server
) -> None:
    server.answer = lambda _: 503
    process = millrace.start(f"""
        delivery: atLeastOnce
        checkpoint: {{interval: 1h}}
        steps:
          - {{name: rows, source: {{generate: {{every: 10ms}}}}}}
          - {{name: out, sink: {{http: {{url: "{server.url}", batchSize: 5}}}}}}
    """)
    process.await_log("answered 503")
    server.answer = lambda request: 422 if 7 in request.numbers else 200
    process.wait_until("rows", lambda: len(server.accepted()) > 50)
    process.interrupt(None)
    accepted = server.accepted()
    assert accepted == [n for n in range(len(accepted) + 1) if n != 7]
    bodies = {request.body for request in server.requests}
    assert len({request.key for request in server.requests}) == len(bodies)
    assert [letter["record"] for letter in millrace.dead_letters()] == ['{"seq":7}']


def test_a_wrong_url_or_token_loses_nothing(millrace: Millrace, server: Server) -> None:
    def answer(request: Request) -> int:
        is_known = request.headers["Authorization"] == "Bearer right"
        return {"/hook": 200 if is_known else 401, "/moved": 307}.get(request.path, 404)

    server.answer = answer
    settings = f"batchSize: 10, {write_secret(millrace, {'token': 'hunter2'})}"
    for path, complaint in [
        ("hunter2", "404 Not Found; check `url`"),
        ("moved", "redirects are not followed"),
        ("hook", "401 Unauthorized; check the credentials"),
    ]:
        process = millrace.start(posting(f"{server.url}/{path}", 25, settings))
        process.await_log(complaint)
        assert "hunter2" not in process.kill().stderr
    write_secret(millrace, {"token": "right\n"})
    millrace.run(posting(f"{server.url}/hook", 25, settings))
    assert server.accepted() == list(range(25))


def test_mutual_tls_with_a_password_and_headers(
    millrace: Millrace, server: Server, certificates: Certificates, strangers: Certificates
) -> None:
    folder = certificates.folder
    server.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.crt")
    server.tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    server.tls.verify_mode = ssl.CERT_REQUIRED
    keys = strangers.trust | certificates.identity | {"username": "ada", "password": "é:1"}
    settings = f"headers: {{X-Site: 7}}, {write_secret(millrace, keys)}"
    job = posting(server.url.replace("http", "https"), 1, settings)
    process = millrace.start(job)
    process.await_log("invalid peer certificate")
    process.kill()
    write_secret(millrace, certificates.trust)
    millrace.run(job)
    [request] = server.requests
    assert (
        request.headers["Authorization"] == "Basic " + base64.b64encode("ada:é:1".encode()).decode()
    )
    assert request.headers["X-Site"] == "7"


@pytest.mark.parametrize("keys", [{"token": "t0-ken"}, {"username": "u", "password": "p"}])
def test_an_answer_that_quotes_the_credentials_is_masked(
    millrace: Millrace, server: Server, keys: dict[str, str]
) -> None:
    server.answer = lambda _: 400
    millrace.run(posting(server.url, 1, write_secret(millrace, keys)), status=3)
    [letter] = millrace.dead_letters()
    assert letter["reason"].endswith('"because[secret]"')
