"""Does what index.mjs does."""

import json
import os
import time

ROOT = os.environ["LAMBDA_TASK_ROOT"]


def lambda_handler(event, context):
    fields = event if isinstance(event, dict) else {}
    path = fields.get("path", "")
    print("entered", path)
    if "result" in fields:
        return fields["result"]
    if path == "/return":
        return json.loads(event["headers"]["x-result"])
    if path == "/throw":
        raise RuntimeError("secret exception text")
    if path == "/size":
        return len(event["body"])
    if path == "/wait":
        while not os.path.exists("gate"):
            time.sleep(0.002)
        return {"pid": os.getpid(), "body": event["body"]}
    facts = {
        "id": context.aws_request_id,
        "name": context.function_name,
        "version": context.function_version,
        "arn": context.invoked_function_arn,
        "group": context.log_group_name,
        "memory": int(context.memory_limit_in_mb),
        "remaining": context.get_remaining_time_in_millis(),
        "root": ROOT,
        "region": os.getenv("AWS_REGION", ""),
    }
    return {"statusCode": 200, "body": json.dumps({"event": event, "context": facts})}
