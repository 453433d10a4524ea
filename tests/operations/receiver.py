"""A webhook's receiver on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer


class Receiver(HTTPServer):
    """Gives each of `answers` once, as a status and headers, and then `status` to all."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/s3cr3t"
        self.status = 200
        self.answers = []
        #: The time and the headers of every request, and the bodies that were accepted.
        self.requests = []
        self.accepted = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers = (self.server.answers or [(self.server.status, {})]).pop(0)
        self.server.requests.append((time.time(), self.headers))
        if status < 300:
            self.server.accepted.append(json.loads(body or "null"))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
