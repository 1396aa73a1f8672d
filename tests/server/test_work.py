import asyncio

from matinee.server.work import QUIET_TURNS, Batcher


def test_requests_that_are_on_their_way_in_share_a_batch():
    batches = []

    async def answer(questions):
        batches.append(questions)
        return [-question for question in questions]

    async def ask(batcher, turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        return await batcher.ask(turns)

    async def ask_all(delays):
        batcher = Batcher(answer)
        return await asyncio.gather(*(ask(batcher, turns) for turns in delays))

    assert asyncio.run(ask_all([0, 2, 4, 10 * QUIET_TURNS])) == [0, -2, -4, -10 * QUIET_TURNS]
    assert batches == [[0, 2, 4], [10 * QUIET_TURNS]]
