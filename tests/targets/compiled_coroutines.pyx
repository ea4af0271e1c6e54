"""A chain of awaits through Cython's asynchronous generator, which alone does not publish its code."""


async def rows(query):
    yield await query()


async def iterate(query):
    async for _ in rows(query):
        pass
