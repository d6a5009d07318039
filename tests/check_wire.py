"""Checks recorded requests and streamed replies against the types of the vendors' own SDKs.

It reads a JSON list from standard input. Each entry has a `path`, a `request` and the `stream` that answered it, and
perhaps the `next` request of that call. It prints each fault, and exits with 1 if there is any.
"""

import json
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import anthropic
import httpx2
import jsonschema
import openai
from anthropic.types import RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter, ValidationError

# The type of a request and of an event, by the last segment of the path.
TYPES: dict[str, tuple[Any, Any]] = {
    "messages": (MessageCreateParamsStreaming, RawMessageStreamEvent),
    "completions": (CompletionCreateParamsStreaming, ChatCompletionChunk),
    "responses": (ResponseCreateParamsStreaming, ResponseStreamEvent),
}


@cache
def request_validator(protocol: str) -> Any:
    """The SDKs allow unknown fields and the servers do not, so the schema is closed here."""
    schema = TypeAdapter(TYPES[protocol][0]).json_schema()
    for definition in [schema, *schema["$defs"].values()]:
        if "properties" in definition:
            definition.setdefault("additionalProperties", False)
    return jsonschema.Draft202012Validator(schema)


@cache
def event_adapter(protocol: str) -> TypeAdapter[Any]:
    return TypeAdapter(TYPES[protocol][1])


def assembled_by_sdk(protocol: str, stream: str) -> Any:
    """Returns what the vendor's own client makes of a stream, in the form in which it is sent back."""
    reply = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=stream.encode())
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: reply))
    if protocol == "messages":
        messages = anthropic.Anthropic(api_key="none", http_client=http).messages
        with messages.stream(model="any", max_tokens=1, messages=[]) as message:
            return [block.model_dump(exclude_none=True) for block in message.get_final_message().content]
    client = openai.OpenAI(api_key="none", http_client=http)
    if protocol == "responses":
        with client.responses.stream(model="any", input="") as response:
            return [item.model_dump(exclude_none=True) for item in response.get_final_response().output]
    with client.chat.completions.stream(model="any", messages=[]) as completion:
        whole = completion.get_final_completion().choices[0].message
        return whole.model_dump(exclude_none=True, exclude={"tool_calls": {"__all__": {"index"}}})


def sent_back(protocol: str, request: Any, following: Any) -> Any:
    """Returns the model's turn as the following request has it."""
    if protocol == "responses":
        added = following["input"][len(request["input"]) :]
        return [item for item in added if item.get("type") not in (None, "function_call_output")]
    turn = following["messages"][len(request["messages"])]
    return turn["content"] if protocol == "messages" else turn


def faults(entry: dict[str, Any]) -> Iterator[str]:
    protocol = entry["path"].rsplit("/", 1)[1]
    for error in request_validator(protocol).iter_errors(entry["request"]):
        yield f"the request at {error.json_path}: {error.message[-300:]}"
    for line in entry["stream"].splitlines():
        if line.startswith("data: {") and json.loads(line[6:]).get("type") != "ping":
            try:
                event_adapter(protocol).validate_json(line[6:], strict=True)
            except ValidationError:
                yield f"an event fits no type: {line[:300]}"
    if entry.get("next"):
        theirs = assembled_by_sdk(protocol, entry["stream"])
        ours = sent_back(protocol, entry["request"], entry["next"])
        if theirs != ours:
            yield f"the SDK read {theirs}, and this was sent back: {ours}"


def main() -> None:
    found = sorted({f"{entry['path']}: {fault}" for entry in json.load(sys.stdin) for fault in faults(entry)})
    print(*found, sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
