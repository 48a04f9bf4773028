"""A scripted model on the loopback interface, in every provider's protocol.

Usage: server.py SCRIPT

SCRIPT is JSON. `turns` has the calls of each turn, as names and arguments; after them comes `answer`, in which
`{prompt}`, `{key}` and `{request}` are filled in. `faults` is the share of requests that fail.
It prints its port, then all requests so far for each line on stdin, and ends with its stdin.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import random
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from wire import PROTOCOLS, SIGNATURE, Call, Heard, Json, Turn

FAULTS = ["429", "500", "529", "stall", "cut", "error"]
SCRIPT = json.loads(sys.argv[1])
REQUESTS = itertools.count()
LOG: list[Json] = []


def next_turn(heard: Heard, key: str, number: int) -> Turn:
    turns = [[Call(f"c{t}_{n}", *call) for n, call in enumerate(calls)] for t, calls in enumerate(SCRIPT["turns"])]
    done = len(heard.signatures)
    answered = [id_ for id_, _ in heard.outputs]
    if set(heard.signatures) - {SIGNATURE} or answered != [call.id for calls in turns[:done] for call in calls]:
        raise ValueError("the history is not what was sent")
    if heard.callable and done < len(turns):
        return Turn("", turns[done])
    text = SCRIPT["answer"].replace("{key}", key).replace("{request}", str(number))
    return Turn(text.replace("{prompt}", heard.prompt), [])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["content-length"])).decode()
        body, protocol, number = json.loads(raw), PROTOCOLS[self.path], next(REQUESTS)
        key = self.headers.get(protocol.key_header, "").removeprefix("Bearer ")
        chance = random.Random(number)
        fault = chance.choice(FAULTS) if chance.random() < SCRIPT.get("faults", 0) else None
        LOG.append({"path": self.path, "key": key, "fault": fault, "body": raw})
        if not key.startswith("sk-"):
            return self.fail(401, f"Incorrect API key: {key}")
        versions = ["2023-06-01"] if "temperature" in body else ["2023-06-01", "2026-10-21"]
        if self.path == "/v1/messages" and self.headers["anthropic-version"] not in versions:
            return self.fail(400, "anthropic-version: it is missing, or lacks a field of this request")
        try:
            whole, events = protocol.say(next_turn(protocol.hear(body), key, number), body)
        except (KeyError, TypeError, ValueError) as error:
            return self.fail(400, repr(error))
        if fault and fault.isdigit():
            return self.fail(int(fault), "Try again")
        if body.get("stream", self.path == "/api/chat" or "alt=sse" in self.path):
            return self.stream(list(events), fault, chance)
        return self.send(200, "application/json", json.dumps(whole))

    def stream(self, events: list[Json], fault: str | None, chance: random.Random) -> None:
        if fault:
            # Two short of the end, so that the turn has not ended.
            del events[chance.randrange(len(events) - 2) :]
        if fault == "error":
            events.append({"type": "error", "error": {"type": "api_error", "message": "Internal error"}})
        if self.path == "/api/chat":
            return self.send(200, "application/x-ndjson", "".join(json.dumps(event) + "\n" for event in events))
        text = "".join((f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events)
        text += "data: [DONE]\n\n" if self.path == "/v1/chat/completions" else ""
        # A stream may also be cut so that HTTP sees nothing wrong.
        is_short = fault == "stall" or (fault == "cut" and chance.random() < 0.5)
        self.send(200, "text/event-stream", text, missing=int(is_short))
        if fault == "stall":
            self.rfile.read(1)
        self.close_connection = is_short
        return None

    def fail(self, status: int, message: str) -> None:
        self.send(status, "application/json", json.dumps({"error": {"message": message}}))

    def send(self, status: int, kind: str, text: str, missing: int = 0) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode()) + missing))
        if status == 429:
            self.send_header("retry-after-ms", "2")
        self.end_headers()
        self.wfile.write(text.encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 256


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_address[1], flush=True)
    for _ in sys.stdin:
        print(json.dumps(LOG[:]), flush=True)
