"""A relay on loopback between a job and a broker, which a test can make fail."""

import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

HOST = "127.0.0.1"


class Relay:
    """Passes bytes on unchanged."""

    def __init__(self, broker_port: int) -> None:
        self._broker_port = broker_port
        self._server = socket.create_server((HOST, 0))
        self.port = self._server.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        self.requests_pass = threading.Event()
        """While it is clear, what the job sends is held back, and connections stay open."""
        self.requests_pass.set()
        self._is_cut = False
        self._sockets: list[socket.socket] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._sockets.append(self._server)
        self.cut()
        self.requests_pass.set()

    def cut(self) -> None:
        """Closes all connections, and new ones at once."""
        self._is_cut = True
        while self._sockets:
            hang_up(self._sockets.pop())

    def mend(self) -> None:
        self._is_cut = False
        self.requests_pass.set()

    def _answers(self, broker: socket.socket) -> Iterator[bytes]:
        return chunks(broker)

    def _requests(self, job: socket.socket) -> Iterator[bytes]:
        for chunk in chunks(job):
            self.requests_pass.wait()
            yield chunk

    def _accept(self) -> None:
        with suppress(OSError), self._server:
            while True:
                job, _ = self._server.accept()
                if self._is_cut:
                    job.close()
                    continue
                broker = socket.create_connection((HOST, self._broker_port))
                self._sockets += [job, broker]
                for way in (self._requests(job), broker), (self._answers(broker), job):
                    threading.Thread(target=forward, args=way, daemon=True).start()


class KafkaRelay(Relay):
    """Also has the broker name the relay as its address, so that clients do not go round it."""

    def _answers(self, broker: socket.socket) -> Iterator[bytes]:
        real, own = (HOST.encode() + port.to_bytes(4) for port in (self._broker_port, self.port))
        with broker.makefile("rb") as stream:
            while size := stream.read(4):
                yield size + stream.read(int.from_bytes(size)).replace(real, own)


def chunks(source: socket.socket) -> Iterator[bytes]:
    return iter(lambda: source.recv(1 << 16), b"")


def forward(data: Iterator[bytes], target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for chunk in data:
            target.sendall(chunk)
    hang_up(target)


def hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
