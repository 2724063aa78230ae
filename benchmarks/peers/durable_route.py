"""FastAPI on uvicorn with one route, which answers once SQLite has synced its body.

Requests that come during a commit share the next, as in driftarm.
"""

import asyncio
import sqlite3
import sys
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI, Response

folder, port = (sys.argv[sys.argv.index(option) + 1] for option in ("--state", "--port"))
db, queue = sqlite3.connect(f"{folder}.db", check_same_thread=False), asyncio.Queue()
db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (body)")


def commit(bodies):
    with db:
        db.executemany("INSERT INTO log VALUES (?)", zip(bodies))


async def commit_forever():
    while True:
        waiting = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
        await asyncio.to_thread(commit, [body for body, _ in waiting])
        for _, done in waiting:
            done.set_result(None)


@asynccontextmanager
async def lifespan(_):
    task = asyncio.create_task(commit_forever())
    yield
    task.cancel()


async def write(request):
    queue.put_nowait((await request.body(), done := asyncio.get_running_loop().create_future()))
    await done
    return Response(b"{}")


app = FastAPI(lifespan=lifespan)
app.add_route("/write", write, ["POST"])
app.add_route("/readyz", lambda _: Response())
uvicorn.run(app, port=int(port), access_log=False)
