"""Turns an error into a reply in the form of OpenAI's protocol, which its clients show."""

import logging
from traceback import format_tb

from fastapi import Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from harness.errors import HarnessError, Outage, TooLong, first_line

log = logging.getLogger(__name__)


class Passed(Exception):
    """An upstream's error, which the caller gets as it is."""

    def __init__(self, status: int, content: str, media_type: str | None, headers: dict[str, str]) -> None:
        self.response = Response(content, status, headers, media_type)


def reply_to_error(error: Exception) -> Response:
    if isinstance(error, Passed):
        return error.response
    status, message = describe_error(error)
    kind = "invalid_request_error" if status < 500 else "server_error"
    fields = {"message": message.encode(errors="replace").decode(), "type": kind, "param": None, "code": None}
    return JSONResponse(
        {"error": fields}, status, error.headers if isinstance(error, HTTPException) else None
    )


def describe_error(error: Exception) -> tuple[int, str]:
    """Give the status and the message for the caller, and log what the operator must know."""
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case ClientDisconnect():  # Nobody reads this reply. The status is nginx's, for the metrics.
            return 499, "the caller hung up."
        case Outage():
            log.warning("%s", first_line(error.without_quotes()))
            return 503, str(error.without_quotes())
        case TooLong():
            return 413, str(error)
        case HarnessError():
            if error.__cause__:  # as when a method raises
                log.warning("a request was refused after %s", _format_trace(error.__cause__))
            return 422, str(error)
        case _:
            log.error("a request failed with %s", _format_trace(error))
            return 500, f"the service failed with {type(error).__name__}.\nSee its log."


def _format_trace(error: BaseException) -> str:
    """Give the error's type and the lines that it passed. Its message may hold a caller's text."""
    return f"{type(error).__name__}, at:\n{''.join(format_tb(error.__traceback__)).rstrip()}"
