from typing import Any


def main(context: Any) -> dict[str, str]:
    """Answers a call. context also has method, path, params, headers, body and json."""
    name = context.query.get("name") or "world"
    print("greeting", name)
    return {"greeting": f"Hello, {name}!"}
