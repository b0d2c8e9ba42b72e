"""The two kinds of reviewer: a model behind an endpoint, and the user's function."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from pava.contracts.project import Project
from pava.contracts.review import Review
from pava.core.usercode import UserCode
from pava.errors import UsageError
from pava.features.reviews import rubric
from pava.features.reviews.rubric import NoReply
from pava.features.reviews.transcript import Transcript

Ask = Callable[[Transcript], str]
"""The reply's text. Raises NoReply, or UsageError where no other call would fare better."""

FIRST_WAIT = 0.5
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@contextmanager
def connected(project: Project, review: Review) -> Iterator[Ask]:
    if review.run:
        if not callable(function := UserCode.find(project.root, review.run).load()):
            raise project.error(("review", "run"), f"{review.run} is no function.")
        yield partial(_call, function, review.retries)
        return
    host, key = _host(project, review), _key(review)
    try:
        import openai
    except ImportError:
        raise UsageError("an endpoint needs PAVA's extra `review`, for its client.") from None
    # The client would pass on what the environment holds for OpenAI, to whichever server this is.
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    names = [
        "OpenAI-Organization",
        "OpenAI-Project",
        *(h.partition(":")[0].strip() for h in custom),
    ]
    headers: dict[str, Any] = dict.fromkeys(filter(None, names), openai.Omit())
    headers["Authorization"] = f"Bearer {key}" if key else openai.Omit()
    http = openai.DefaultHttpxClient(
        follow_redirects=False,
        trust_env=host not in _LOOPBACK,
        event_hooks={"response": [expose_error]},
    )
    with openai.OpenAI(
        base_url=review.endpoint,
        api_key=key or "none",
        max_retries=review.retries,
        timeout=review.seconds,
        http_client=http,
    ) as client:
        yield partial(_request, client, review, headers, key)


def _host(project: Project, review: Review) -> str:
    try:
        url = urlsplit(review.endpoint or "")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.hostname
    except ValueError:
        pass
    message = "`endpoint` must be a base URL, such as http://127.0.0.1:8080/v1."
    raise project.error(("review", "endpoint"), message)


def _key(review: Review) -> str:
    key = os.environ.get(review.key_env, "").strip() if review.key_env else ""
    if review.key_env and not (key and key.isascii() and key.isprintable()):
        raise UsageError("the variable that `review.key_env` names holds no key. Set it.")
    return key


def _request(
    client: Any, review: Review, headers: dict[str, Any], key: str, transcript: Transcript
) -> str:
    """The client retries time-outs, 408, 409, 429 and 5xx, with back-off and Retry-After."""
    import openai

    def scrubbed(text: str) -> str:
        return text.replace(key, "[key]") if key else text

    schema = {"name": "review", "strict": True, "schema": rubric.SCHEMA}
    form = {"response_format": {"type": "json_schema", "json_schema": schema}}
    try:
        response = client.chat.completions.with_raw_response.create(
            model=review.model,
            messages=transcript.messages,
            extra_headers=headers,
            extra_body=(form if review.structured else {}) | review.settings,
        )
    except openai.APIStatusError as error:
        raise refusal(error.status_code, scrubbed(error.response.text)) from None
    except openai.APITimeoutError:
        raise NoReply("failed", f"no answer within {review.seconds:g} s") from None
    except openai.OpenAIError:
        raise NoReply("failed", "the endpoint could not be reached") from None
    return scrubbed(content(response.content, transcript))


def _call(function: Callable[..., object], retries: int, transcript: Transcript) -> str:
    for attempt in range(retries + 1):
        try:
            reply = function(transcript.messages)
            break
        except (Exception, SystemExit) as error:
            if attempt == retries:
                raise NoReply("failed", f"the function raised {error!r:.200}") from None
            time.sleep(min(FIRST_WAIT * 2**attempt, 8))
    if isinstance(reply, Mapping):
        return json.dumps(dict(reply), default=repr)
    if not isinstance(reply, str):
        raise NoReply("malformed", f"the function returned a {type(reply).__name__}")
    return reply


_OVERFLOW = re.compile(
    r"context[ _](?:length|window|size|limit)|(?:prompt|input) is too long|maximum prompt length"
    r"|input token count|exceeds (?:the )?maximum (?:allowed|input) length"
    r"|exceeded model token limit"
)
_REPLY_LIMIT = re.compile(r"max_(?:completion_|new_|output_)?tokens")
_PROMPT_TOKENS = re.compile(r"\d+(?= (?:in the messages|of text input|input tokens|\+ \d+ >))")
_WINDOW_TOKENS = re.compile(r"(?:context length (?:is|of)|\+ \d+ >) (\d+)")


def expose_error(response: Any) -> None:
    """Give an HTTP 200 the status of the error in its body, so that the client can retry it.

    A gateway such as OpenRouter sends its status before the provider behind it has answered.
    """
    if response.status_code != 200:
        return
    try:
        body = json.loads(response.read())
        error = body.get("error") or body["choices"][0]["error"]
        code = str(error.get("code"))
    except (ValueError, LookupError, TypeError, AttributeError):
        return
    if re.fullmatch(r"[45]\d\d", code):
        response.status_code = int(code)
    elif error:
        response.status_code = 429 if "rate_limit" in f"{code} {error.get('type')}" else 400


def refusal(status: int, body: str) -> Exception:
    """Return NoReply where another prompt may fare better, and otherwise what ends the run."""
    # The body of a 401 or a 403 may quote part of the key.
    if status == 401:
        return UsageError("the endpoint refused the key (HTTP 401). Check `review.key_env`.")
    if status == 403:
        cause = "HTTP 403: the endpoint forbade this prompt. If it forbids all, check `key_env`"
        return NoReply("failed", cause)
    if status == 404 or status < 400:
        return UsageError(
            f"the endpoint answered HTTP {status}. Check `review.endpoint` and `review.model`."
        )
    cause, text = f"HTTP {status}: {' '.join(body.split())[:200]}", _unescaped(body).lower()
    if status == 429:
        return NoReply("failed", cause)
    if _blames_reply_limit(text):
        return NoReply("failed", f"{cause}. Lower or remove `max_tokens` in `review.settings`")
    if status == 413 or _OVERFLOW.search(text):
        return NoReply("too long", "the server refused the prompt as beyond its context")
    return NoReply("failed", cause)


def _unescaped(body: str) -> str:
    """Undo JSON's escapes, since some servers write > as one."""
    try:
        return json.dumps(json.loads(body), ensure_ascii=False)
    except ValueError:
        return body


def _blames_reply_limit(text: str) -> bool:
    """Tell whether the prompt would fit if less room were asked for the reply."""
    prompt, window = _PROMPT_TOKENS.search(text), _WINDOW_TOKENS.search(text)
    if prompt and window:
        return int(prompt[0]) < int(window[1])
    return bool(_REPLY_LIMIT.search(text))


def content(body: bytes, transcript: Transcript) -> str:
    """Return the text of a chat completion, without the parts that hold reasoning."""
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        text, ending = choice["message"]["content"], choice.get("finish_reason")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        read = (completion.get("usage") or {}).get("prompt_tokens")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NoReply("malformed", "the response is no chat completion") from None
    # Some servers drop the middle of a long prompt and say nothing. A word is a token or more.
    words = sum(len(message["content"].split()) for message in transcript.messages)
    if isinstance(read, int) and 0 < read < 0.9 * words:
        raise NoReply("too long", "the server read only part of the prompt. Enlarge its context")
    if ending == "length":
        raise NoReply("malformed", "the reply ran into the limit on tokens")
    if not isinstance(text, str):
        raise NoReply("malformed", "the reply has no text")
    return text
