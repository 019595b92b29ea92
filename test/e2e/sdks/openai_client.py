"""Usage: openai_client.py TOKEN URL LISTERS_TOKEN. Prints a line for each call: its result, or its exception."""

import base64
import sys
from collections.abc import Callable

import openai

client = openai.OpenAI(api_key=sys.argv[1], base_url=sys.argv[2], max_retries=0)
MINE, OTHER = "org/small", "large"
AUDIO = ("Größe 1.wav", bytes(range(256)) * 39_000)


def chat(model: str, content: object = "hi", by: openai.OpenAI = client) -> object:
    answer = by.chat.completions.create(model=model, messages=[{"role": "user", "content": content}])
    return answer.choices[0].message.content


def photo(size: int) -> object:
    url = "data:image/jpeg;base64," + base64.b64encode(b"\xff" * size).decode()
    return chat(MINE, [{"type": "image_url", "image_url": {"url": url}}])


def stream() -> str:
    chunks = client.chat.completions.create(model=MINE, messages=[], stream=True)
    return "+".join(chunk.choices[0].delta.content for chunk in chunks)


calls: dict[str, Callable[[], object]] = {
    "chat": lambda: chat(MINE),
    "stream": stream,
    "responses": lambda: client.responses.create(model=MINE, input="hi").model,
    "embeddings": lambda: client.embeddings.create(model=MINE, input=["a", "b"]).model,
    "photo": lambda: photo(3_500_000),
    "10 MB": lambda: photo(7_500_000),
    "audio": lambda: client.audio.transcriptions.create(model=MINE, file=AUDIO, timestamp_granularities=["word", "segment"]).text,
    "image edit": lambda: client.images.edit(model=MINE, image=[("a.png", b"a"), ("b.png", b"b")], prompt="Größer!").model,
    "model": lambda: client.models.retrieve(MINE).id,
    "list": lambda: ",".join(model.id for model in client.models.list()),
    "whole list": lambda: ",".join(model.id for model in client.with_options(api_key=sys.argv[3]).models.list()),
    "other chat": lambda: chat(OTHER),
    "other audio": lambda: client.audio.transcriptions.create(model=OTHER, file=AUDIO),
    "other in a tool": lambda: client.responses.create(model=MINE, tools=[{"type": "image_generation", "model": OTHER}]),
    "unnamed in a tool": lambda: client.responses.create(model=MINE, tools=[{"type": "image_generation"}]),
    "default": lambda: client.moderations.create(input="hi"),
    "batch": lambda: client.batches.create(input_file_id="f", endpoint="/v1/responses", completion_window="24h"),
    "conversation": lambda: client.conversations.create(),
    "bad key": lambda: chat(MINE, by=client.with_options(api_key="wrong")),
    "too large": lambda: photo(10_000_000),
}

for name, call in calls.items():
    try:
        print(f"{name}: {call()}")
    except openai.APIStatusError as error:
        print(f"{name}: {type(error).__name__} {error.status_code} {error.code} {error.body['message']}")
