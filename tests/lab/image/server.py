"""A small HTTP service whose habits come from its environment.

PORT, BIND      where it listens (8080, all addresses)
WARMUP_S        seconds before it listens
DRAIN_S         seconds it goes on serving after SIGTERM (0: exits at once)
WORK_S          seconds that each request takes
UPSTREAM        a URL that each request calls; a failure is answered with 500
CACHE_KB        memory kept per request, never freed
ERROR_EVERY     every Nth request raises and is answered with 500
REQUIRED_ENV    a variable without which it exits at start
REDIS_ADDR      host:port of a Redis that each request writes to, with REDIS_PASSWORD if that is set
KEEP_ALIVE_S    seconds after which it gives up an idle connection

/healthz always answers 200, and /readyz only while UPSTREAM and Redis do.
"""

import itertools
import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

env = os.environ.get
cache: list[bytes] = []
requests = itertools.count(1)
stopping = threading.Event()


class RedisError(Exception):
    pass


def call_dependencies() -> None:
    if upstream := env("UPSTREAM"):
        urllib.request.urlopen(upstream, timeout=3).read()
    if redis := env("REDIS_ADDR"):
        host, port = redis.split(":")
        login = [f"AUTH {env('REDIS_PASSWORD')}"] if env("REDIS_PASSWORD") else []
        with socket.create_connection((host, int(port)), timeout=3) as connection, connection.makefile() as replies:
            for command in [*login, "INCR visits"]:
                connection.sendall(f"{command}\r\n".encode())
                if (reply := replies.readline()).startswith("-"):
                    raise RedisError(reply[1:].strip())


def work() -> None:
    time.sleep(float(env("WORK_S", "0")))
    cache.append(b"x" * 1024 * int(env("CACHE_KB", "0")))
    if (every := int(env("ERROR_EVERY", "0"))) and next(requests) % every == 0:
        raise KeyError("currency")
    call_dependencies()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.handle_one_request()
        while not self.close_connection:
            if (idle := env("KEEP_ALIVE_S")) and not select.select([self.connection], [], [], float(idle))[0]:
                time.sleep(0.15)  # A busy server's gap between its timer and close(), in which a request is lost.
                return
            self.handle_one_request()

    def do_GET(self) -> None:
        status = 200
        if self.path.startswith("/api"):
            try:
                work()
            except Exception as error:
                print("ERROR request failed:", "".join(traceback.format_exception_only(error)).strip())
                status = 500
        elif self.path == "/readyz":
            try:
                call_dependencies()
            except (OSError, RedisError) as error:
                print("WARN dependency check failed:", error)
                status = 503
        elif self.path != "/healthz":
            status = 404
        body = os.uname().nodename.encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if stopping.is_set():
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if not self.headers.get("User-Agent", "").startswith("kube-probe"):
            stamp = time.strftime("%d/%b/%Y:%H:%M:%S %z")
            sys.stdout.write(f'{self.client_address[0]} - - [{stamp}] "{self.requestline}" {code} -\n')


def stop(*_: object) -> None:
    print("INFO received SIGTERM, shutting down")
    stopping.set()
    threading.Timer(float(env("DRAIN_S", "0")), os._exit, [0]).start()


signal.signal(signal.SIGTERM, stop)
if (required := env("REQUIRED_ENV")) and required not in os.environ:
    sys.exit(f"FATAL configuration error: {required} is not set")
time.sleep(float(env("WARMUP_S", "0")))
address = (env("BIND", "0.0.0.0"), int(env("PORT", "8080")))
ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(address, Handler)
print(f"INFO listening on {address[0]}:{address[1]}")
server.serve_forever()
