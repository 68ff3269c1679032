"""A scripted model, which speaks the APIs of Anthropic, OpenAI and Google and records what it is asked."""

import itertools
import json
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
KEY_PREFIX = "dummy-"
IDS = itertools.count(1)


@dataclass
class Call:
    """A tool call. Its input is text for a free-form tool."""

    name: str
    input: Json | str
    namespace: str | None = None


@dataclass
class Refusal:
    """An API error, with this HTTP status."""

    status: int


# Text ends the turn. A function is asked when its turn comes, and may block.
Step = Call | str | Refusal | Callable[[], Call | str]


def anthropic(step: Call | str) -> list[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{next(IDS)}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    block: Json
    if isinstance(step, str):
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{next(IDS)}", "name": step.name, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(step.input)}, "tool_use"
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(step: Call | str) -> list[Json]:
    item: Json
    if isinstance(step, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    elif isinstance(step.input, str):
        item = {"type": "custom_tool_call", "call_id": f"call_{next(IDS)}", "name": step.name, "input": step.input}
    else:
        item = {"type": "function_call", "call_id": f"call_{next(IDS)}", "name": step.name}
        item |= {"arguments": json.dumps(step.input)} | ({"namespace": step.namespace} if step.namespace else {})
    response = {"id": f"resp_{next(IDS)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def google(step: Call | str) -> list[Json]:
    part = {"text": step} if isinstance(step, str) else {"functionCall": {"name": step.name, "args": step.input}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


WIRES = {"/messages": anthropic, "/responses": openai, ":streamGenerateContent": google}


class Model:
    """Each agent has a script of its own, and is told apart by its dummy key."""

    def __init__(self) -> None:
        self.scripts: defaultdict[str, deque[Step]] = defaultdict(deque)
        self.requests: defaultdict[str, list[Json]] = defaultdict(list)
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                wire = next((wire for end, wire in WIRES.items() if self.path.split("?")[0].endswith(end)), None)
                # Gemini CLI asks for the summary of a compaction with no stream.
                if self.path.endswith(":generateContent") and "state_snapshot" in json.dumps(request):
                    self.send_response(200)
                    self.send_header("content-type", "application/json")
                    self.end_headers()
                    self.wfile.write(json.dumps(google("A summary.")[0]).encode())
                    return None
                if wire is None:
                    return self.send_error(404)
                agent = next(value for value in self.headers.values() if KEY_PREFIX in value).split(KEY_PREFIX)[1]
                step = model.answer(agent, request)
                if isinstance(step, Refusal):
                    self.send_response(step.status)
                    self.send_header("content-type", "application/json")
                    self.end_headers()
                    error = {"type": "api_error", "code": step.status, "message": "The model refuses."}
                    self.wfile.write(json.dumps({"type": "error", "error": error}).encode())
                    return None
                events = wire(step)
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                self.end_headers()
                for event in events:
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

            def log_message(self, format: str, *args: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def answer(self, agent: str, request: Json) -> Call | str | Refusal:
        is_for_a_title = not any(request.get("tools") or []) or "format" in (request.get("text") or {})
        if is_for_a_title:
            return "A title"
        self.requests[agent].append(request)
        step = self.scripts[agent].popleft() if self.scripts[agent] else "Nothing more to do."
        return step() if callable(step) else step

    def heard(self, agent: str) -> str:
        """All of the agent's latest request, which holds the conversation so far."""
        return json.dumps(self.requests[agent][-1:], ensure_ascii=False)

    def conversation(self, agent: str) -> str:
        """The same without the instructions and the tools."""
        turns = (request.get(key) for request in self.requests[agent][-1:] for key in ("messages", "input", "contents"))
        return json.dumps(next(filter(None, turns), []), ensure_ascii=False)
