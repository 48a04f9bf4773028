"""Each provider's protocol as its documentation gives it: what a request must hold, and how a turn is sent.

Every turn carries a signature, and every call an id. A request is turned down unless it repeats them.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

Json = dict[str, Any]
SIGNATURE = "c2lnbmVk"
REASONING = "Let me see."
INPUT, CACHED, OUTPUT, THOUGHT = 50_000, 20_000, 30, 10


class Call(NamedTuple):
    id: str
    name: str
    arguments: Json


@dataclass
class Turn:
    text: str
    calls: list[Call]


@dataclass
class Heard:
    prompt: str
    # The signature of each turn of the model, and the id and the text of each output of a tool.
    signatures: list[str]
    outputs: list[tuple[str, str]]
    callable: list[str]


def halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def hear_chat(body: Json) -> Heard:
    messages, tools = body["messages"], [] if body.get("tool_choice") == "none" else body.get("tools", [])
    turns = [m["reasoning_details"][0] for m in messages if m["role"] == "assistant"]
    signatures = [turn["signature"] for turn in turns if turn["text"] == REASONING]
    outputs = [(m["tool_call_id"], m["content"]) for m in messages if m["role"] == "tool"]
    return Heard(messages[0]["content"], signatures, outputs, [tool["function"]["name"] for tool in tools])


def say_chat(turn: Turn, body: Json) -> tuple[Json, Iterator[Json]]:
    head = {"id": "chatcmpl-1", "created": 1, "model": body["model"], "system_fingerprint": "fp"}
    reason = "tool_calls" if turn.calls else "stop"
    usage: Json = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage |= {"prompt_tokens_details": {"cached_tokens": CACHED}} | ({"cost": 0.5} if "plugins" in body else {})
    detail = {"type": "reasoning.text", "index": 0}
    calls: list[Json] = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
        for c in turn.calls
    ]
    message: Json = {"role": "assistant", "content": turn.text or None, "reasoning": REASONING}
    message["reasoning_details"] = [detail | {"text": REASONING, "signature": SIGNATURE}]
    choice = {"index": 0, "message": message | ({"tool_calls": calls} if calls else {}), "finish_reason": reason}

    def events() -> Iterator[Json]:
        deltas: list[Json] = [{"role": "assistant", "content": ""}]
        deltas += [{"reasoning": piece, "reasoning_details": [detail | {"text": piece}]} for piece in halves(REASONING)]
        deltas += [{"reasoning_details": [detail | {"signature": SIGNATURE}]}]
        deltas += [{"content": piece} for piece in halves(turn.text)]
        for index, call in enumerate(calls):
            deltas += [{"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}]
            pieces = halves(call["function"]["arguments"])
            deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
        chunk = head | {"object": "chat.completion.chunk"}
        for delta in [*deltas, {}]:
            yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else reason}]}
        if body["stream_options"]["include_usage"]:
            yield chunk | {"choices": [], "usage": usage}

    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events()


def hear_responses(body: Json) -> Heard:
    items, tools = body["input"], [] if body.get("tool_choice") == "none" else body.get("tools", [])
    signatures = [item["encrypted_content"] for item in items if item.get("type") == "reasoning"]
    outputs = [(item["call_id"], item["output"]) for item in items if item.get("type") == "function_call_output"]
    return Heard(items[0]["content"], signatures, outputs, [tool["name"] for tool in tools])


def say_responses(turn: Turn, body: Json) -> tuple[Json, Iterator[Json]]:
    summary = [{"type": "summary_text", "text": REASONING}]
    items: list[Json] = [{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}]
    content = [{"type": "output_text", "text": turn.text, "annotations": []}]
    if turn.text:
        items += [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}]
    for id_, name, arguments in turn.calls:
        items += [{"type": "function_call", "call_id": id_, "name": name, "arguments": json.dumps(arguments)}]
    usage: Json = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage["input_tokens_details"] = {"cached_tokens": CACHED, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": THOUGHT}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "error": None}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events: list[Json] = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        for step in ("added", "done"):
            events += [{"type": f"response.output_item.{step}", "output_index": index, "item": item}]
    events += [{"type": "response.completed", "response": whole}]
    return whole, (event | {"sequence_number": number} for number, event in enumerate(events))


def hear_messages(body: Json) -> Heard:
    tools = [] if body.get("tool_choice") == {"type": "none"} else body.get("tools", [])
    blocks = [block for message in body["messages"][1:] for block in message["content"]]
    if body["max_tokens"] < 1 or any(block.get("text") == "" or "partial_json" in block for block in blocks):
        raise ValueError("invalid content block")
    signatures = [block["signature"] for block in blocks if block.get("thinking") == REASONING]
    outputs = [(block["tool_use_id"], block["content"]) for block in blocks if block["type"] == "tool_result"]
    return Heard(body["messages"][0]["content"], signatures, outputs, [tool["name"] for tool in tools])


def say_messages(turn: Turn, body: Json) -> tuple[Json, Iterator[Json]]:
    blocks: list[Json] = [{"type": "thinking", "thinking": REASONING, "signature": SIGNATURE}]
    blocks += [{"type": "text", "text": turn.text}]
    blocks += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in turn.calls]
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": OUTPUT}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    ending = {"stop_reason": "tool_use" if turn.calls else "end_turn", "stop_sequence": None}

    def events() -> Iterator[Json]:
        yield {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}}
        yield {"type": "ping"}
        for index, block in enumerate(blocks):
            grown = [field for field in ("thinking", "signature", "text") if field in block]
            empty: Json = {field: "" for field in grown} if grown else {"input": {}}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            pieces = [(f, piece) for f in grown for piece in ([block[f]] if f == "signature" else halves(block[f]))]
            deltas = [{"type": f"{field}_delta", field: piece} for field, piece in pieces]
            text = json.dumps(block["input"]) if block.get("input") else ""
            for delta in deltas or [{"type": "input_json_delta", "partial_json": piece} for piece in halves(text)]:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": ending, "usage": {"input_tokens": None, "output_tokens": OUTPUT}}
        yield {"type": "message_stop"}

    return head | ending | {"content": blocks, "usage": usage}, events()


def hear_gemini(body: Json) -> Heard:
    is_forbidden = body.get("toolConfig") == {"functionCallingConfig": {"mode": "NONE"}}
    tools = [] if is_forbidden or "tools" not in body else body["tools"][0]["functionDeclarations"]
    parts = [part for content in body["contents"] for part in content["parts"]]
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    outputs = [(result["id"], "".join(result["response"].values())) for result in results]
    signatures = [part["thoughtSignature"] for part in parts if "thoughtSignature" in part]
    return Heard(parts[0]["text"], signatures, outputs, [tool["name"] for tool in tools])


def say_gemini(turn: Turn, _: Json) -> tuple[Json, Iterator[Json]]:
    said: list[Json] = [{"functionCall": {"id": c.id, "name": c.name, "args": c.arguments}} for c in turn.calls]
    said = said or [{"text": piece} for piece in halves(turn.text)]
    parts = [{"text": REASONING, "thought": True}, said[0] | {"thoughtSignature": SIGNATURE}, *said[1:]]
    usage = {"promptTokenCount": INPUT, "cachedContentTokenCount": CACHED}
    usage |= {"candidatesTokenCount": OUTPUT - THOUGHT, "thoughtsTokenCount": THOUGHT}

    def response(parts: list[Json], is_last: bool) -> Json:
        candidate = {"content": {"role": "model", "parts": parts}} | ({"finishReason": "STOP"} if is_last else {})
        counted = usage if is_last else {"promptTokenCount": INPUT}
        return {"candidates": [candidate], "usageMetadata": counted, "modelVersion": "m"}

    return response(parts, True), (response([part], part is parts[-1]) for part in parts)


def hear_ollama(body: Json) -> Heard:
    if body["truncate"] or body["options"]["num_ctx"] < len(json.dumps(body["messages"])) / 4:
        raise ValueError("the prompt would be cut")
    messages = body["messages"]
    signatures = [SIGNATURE for message in messages if message.get("thinking") == REASONING]
    outputs = [(m["tool_call_id"], m["content"]) for m in messages if m["role"] == "tool" and m["tool_name"]]
    return Heard(messages[0]["content"], signatures, outputs, [t["function"]["name"] for t in body.get("tools", [])])


def say_ollama(turn: Turn, body: Json) -> tuple[Json, Iterator[Json]]:
    calls = [{"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in turn.calls]
    ending = {"done": True, "done_reason": "stop", "prompt_eval_count": INPUT, "eval_count": OUTPUT}

    def line(**message: Any) -> Json:
        return {"model": body["model"], "message": {"role": "assistant", "content": ""} | message, "done": False}

    lines = [line(thinking=piece) for piece in halves(REASONING)] + [line(content=piece) for piece in halves(turn.text)]
    lines += [line(tool_calls=[call]) for call in calls] + [line() | ending]
    return line(content=turn.text, thinking=REASONING, tool_calls=calls) | ending, iter(lines)


class Protocol(NamedTuple):
    key_header: str
    hear: Callable[[Json], Heard]
    # Gives the whole response, and the events of the same turn.
    say: Callable[[Turn, Json], tuple[Json, Iterator[Json]]]


PROTOCOLS = {
    "/v1/chat/completions": Protocol("authorization", hear_chat, say_chat),
    "/v1/responses": Protocol("authorization", hear_responses, say_responses),
    "/v1/messages": Protocol("x-api-key", hear_messages, say_messages),
    "/v1beta/models/m:generateContent": Protocol("x-goog-api-key", hear_gemini, say_gemini),
    "/v1beta/models/m:streamGenerateContent?alt=sse": Protocol("x-goog-api-key", hear_gemini, say_gemini),
    "/api/chat": Protocol("authorization", hear_ollama, say_ollama),
}
