"""The leaking service of docs/python-memory.md."""

import time


class Order:
    def __init__(self, number: int) -> None:
        self.note = f"order {number} " * 20


class Dispatcher:
    def __init__(self) -> None:
        self.pending: dict[str, list[Order]] = {"retry": []}

    def fail(self, order: Order) -> None:
        self.pending["retry"].append(order)


DISPATCHER = Dispatcher()
DISPATCHER.fail(Order(0))
print("ready", flush=True)
for number in range(1, 1_000_000):
    DISPATCHER.fail(Order(number))
    time.sleep(0.0002)
