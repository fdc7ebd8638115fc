from contextlib import asynccontextmanager

from fastapi import FastAPI, WebSocket
from fastapi.responses import StreamingResponse

from . import items


@asynccontextmanager
async def lifespan(app):
    yield {"shop": "open"}
    print("the shop has closed")


app = FastAPI(lifespan=lifespan)
app.include_router(items.router)


@app.get("/count")
def count():
    return StreamingResponse(f"{n}\n" for n in range(3))


@app.websocket("/echo")
async def echo(socket: WebSocket):
    await socket.accept()
    async for text in socket.iter_text():
        await socket.send_text(text)
