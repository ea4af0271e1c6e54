"""A small WSGI application: each request builds and encodes a list of orders."""

import json
from collections.abc import Callable


def application(_: object, start_response: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
    orders = [{"id": number, "item": f"item {number}", "cents": number * 37 % 1000} for number in range(50)]
    body = json.dumps(sorted(orders, key=lambda order: str(order["cents"]))).encode()
    start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
    return [body]
