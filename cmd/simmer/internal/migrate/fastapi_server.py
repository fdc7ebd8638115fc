# Serves a function that was written for Fission's FastAPI environment.
import os
import sys

# As in Fission, the source's modules come after the image's.
sys.path[:] = [*filter(None, sys.path), os.getcwd()]

import importlib
import inspect
import logging
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from typing import Any

import fastapi
import uvicorn

level = getattr(logging, os.getenv("LOG_LEVEL", "INFO"), logging.INFO)
logging.basicConfig(level=level)

module_name, _, name = sys.argv[1].rpartition(".")
files = os.listdir()
if len(files) == 1 and os.path.isfile(files[0]):
    loader = SourceFileLoader("mod", os.path.abspath(files[0]))
    module = sys.modules["mod"] = module_from_spec(spec_from_loader("mod", loader))
    loader.exec_module(module)
else:
    module = importlib.import_module(module_name)
function = getattr(module, name)

app = fastapi.FastAPI(openapi_url=None)
app.logger = logging.getLogger()
methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


@app.api_route("/{path_name:path}", methods=methods, response_model=None)
async def call(request: fastapi.Request) -> Any:
    result = function(request)
    return await result if inspect.isawaitable(result) else result


uvicorn.run(app, host="127.0.0.1", port=int(os.environ["PORT"]))
