"""Serves the current folder over HTTPS, and prints its port.

`/moved/TARGET` redirects. `/cut/FILE` sends half of a file and hangs up, as does `/unsized/FILE` without
saying how long it is. `/huge` promises a gigabyte.
"""

import ssl
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(SimpleHTTPRequestHandler):
    def answer(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        way, _, rest = self.path[1:].partition("/")
        if way == "moved":
            self.answer(302, {"Location": rest if "://" in rest else f"/{rest}"})
        elif way in ("cut", "unsized"):
            whole = Path(rest).read_bytes()
            self.answer(200, {"Content-Length": str(len(whole))} if way == "cut" else {}, whole[: len(whole) // 2])
        elif way == "huge":
            self.answer(200, {"Content-Length": str(1 << 30)})
        else:
            super().do_GET()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("site.pem", "site.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
