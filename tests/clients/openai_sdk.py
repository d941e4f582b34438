"""Talks to a daemon through the official `openai` package.

Usage: openai_sdk.py chat|responses|errors URL TOKEN

The daemon's model answers "reply N, in a few words", where N counts the replies so far.
"""

import sys
from collections.abc import Callable

import openai
from openai.types.chat import ChatCompletionMessageParam
from pydantic import BaseModel

HELLO: list[ChatCompletionMessageParam] = [{"role": "user", "content": "hello"}]


class Sum(BaseModel):
    total: int


def reply(number: int) -> str:
    return f"reply {number}, in a few words"


def chat(client: openai.OpenAI) -> None:
    assert [model.id for model in client.models.list()] == ["main"]
    assert client.models.retrieve("main").id == "main"

    whole = client.chat.completions.create(model="main", messages=HELLO)
    assert whole.choices[0].message.content == reply(0)
    assert whole.choices[0].finish_reason == "stop"
    assert whole.usage and whole.usage.total_tokens > whole.usage.prompt_tokens > 0

    history: list[ChatCompletionMessageParam] = [
        *HELLO,
        {"role": "assistant", "content": "hi"},
        {"role": "user", "content": [{"type": "text", "text": "and?"}]},
    ]
    with client.chat.completions.stream(
        model="main", messages=history, stream_options={"include_usage": True}
    ) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == reply(1)
    assert streamed.usage and streamed.usage.completion_tokens > 0

    parsed = client.chat.completions.parse(
        model="main", messages=[{"role": "user", "content": "add up"}], response_format=Sum
    )
    assert parsed.choices[0].message.parsed == Sum(total=4)


def responses(client: openai.OpenAI) -> None:
    first = client.responses.create(model="main", input="hello", instructions="Be brief.")
    assert (first.status, first.output_text) == ("completed", reply(0))

    with client.responses.stream(model="main", input="and?", previous_response_id=first.id) as stream:
        pieces = [event.delta for event in stream if event.type == "response.output_text.delta"]
        second = stream.get_final_response()
    assert "".join(pieces) == second.output_text == reply(1)

    assert client.responses.parse(model="main", input="add up", text_format=Sum).output_parsed == Sum(total=4)

    def continuing(previous: str) -> Callable[[], object]:
        return lambda: client.responses.create(model="main", input="again", previous_response_id=previous)

    refused(openai.BadRequestError, "latest response", continuing(first.id))
    refused(openai.NotFoundError, "previous_response_id", continuing("resp_0"))


def errors(client: openai.OpenAI) -> None:
    create = client.chat.completions.create
    doomed: list[ChatCompletionMessageParam] = [{"role": "user", "content": "doomed"}]
    refused(openai.AuthenticationError, "PERENNIAL_TOKEN", client.with_options(api_key="wrong").models.list)
    refused(openai.NotFoundError, "one of: main", lambda: create(model="gpt-4o", messages=HELLO))
    refused(openai.BadRequestError, "last message", lambda: create(model="main", messages=[]))
    refused(
        openai.BadRequestError,
        "own tools",
        lambda: create(model="main", messages=HELLO, tools=[{"type": "function", "function": {"name": "f"}}]),
    )
    refused(openai.InternalServerError, "not today", lambda: create(model="main", messages=doomed))
    refused(openai.APIError, "not today", lambda: list(create(model="main", messages=doomed, stream=True)))


def refused(kind: type[openai.APIError], words: str, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except kind as error:
        assert words in error.message, error.message
    else:
        raise AssertionError(f"no {kind.__name__} about {words!r}")


if __name__ == "__main__":
    story, url, token = sys.argv[1:]
    sdk = openai.OpenAI(base_url=f"{url}/v1", api_key=token, _strict_response_validation=True)
    {"chat": chat, "responses": responses, "errors": errors}[story](sdk)
