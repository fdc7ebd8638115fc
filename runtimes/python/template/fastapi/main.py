from fastapi import FastAPI

app = FastAPI(title="{{.Name}}")


@app.get("/")
def greet(name: str = "world") -> dict[str, str]:
    """Greets the caller. The page /docs describes every route."""
    print("greeting", name)
    return {"greeting": f"Hello, {name}!"}
