"""Serves one file on the loopback address, in ranges, as S3 does.

    python range_server.py FILE LOG

It prints its address, and adds the method and the range of each request to LOG.
"""

import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.endswith(".parquet"):
            self.send_error(404)
            return
        data, asked = Path(sys.argv[1]).read_bytes(), self.headers.get("Range", "")
        with open(sys.argv[2], "a") as log:
            print(self.command, asked, file=log)
        first, last = map(int, re.findall(r"\d+", asked) or (0, len(data) - 1))
        part = data[first : last + 1]
        self.send_response(206 if asked else 200)
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(len(part)))
        if asked:
            self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(part)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
