"""clients.py IDLE BUSY: that many asyncio tasks that only sleep, and that many that make requests without end.

SIGUSR1 prints the seconds that requests have spent in each step since the last one. SIGUSR2 keeps the loop busy for
two seconds, and prints the percentage of them in which it could not run."""

import asyncio
import random
import signal
import sys
import time

SECONDS = {"database": 0.0, "backend": 0.0, "cache": 0.0}


async def wait(step: str, longest: float) -> None:
    began = time.monotonic()
    await asyncio.sleep(random.uniform(0, longest))
    SECONDS[step] += time.monotonic() - began


async def database() -> None:
    await wait("database", 0.1)


async def backend() -> None:
    await wait("backend", 0.04)


async def cache() -> None:
    await wait("cache", 0.01)


async def client() -> None:
    while True:
        for step in database, backend, cache:
            await asyncio.create_task(step())


async def idle(depth: int) -> None:
    await (idle(depth - 1) if depth else asyncio.sleep(1000))


def print_seconds() -> None:
    print(*SECONDS.values(), flush=True)
    SECONDS.update(dict.fromkeys(SECONDS, 0.0))


def print_time_lost() -> None:
    lost, last = 0.0, time.monotonic()
    end = last + 2
    while last < end:
        now = time.monotonic()
        if now - last > 2e-6:
            lost += now - last
        last = now
    print(100 * lost / 2, flush=True)


async def main() -> None:
    tasks = [asyncio.create_task(idle(2)) for _ in range(int(sys.argv[1]))]
    tasks += [asyncio.create_task(client()) for _ in range(int(sys.argv[2]))]
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, print_seconds)
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, print_time_lost)
    await asyncio.sleep(0)
    print("ready", flush=True)
    await asyncio.gather(*tasks)


asyncio.run(main())
