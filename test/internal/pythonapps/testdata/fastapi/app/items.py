from fastapi import APIRouter, BackgroundTasks, Request
from pydantic import BaseModel

router = APIRouter(prefix="/items")
names = {1: "kettle"}


class Item(BaseModel):
    name: str


@router.get("/{number}")
def read(number: int, request: Request):
    return {"name": names.get(number), "shop": request.state.shop}


@router.put("/{number}", status_code=202)
def write(number: int, item: Item, request: Request, tasks: BackgroundTasks):
    tasks.add_task(names.update, {number: item.name})
    return request.url_for("read", number=number).path
