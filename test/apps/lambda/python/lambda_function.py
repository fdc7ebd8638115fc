"""A handler behind API Gateway's REST API, as a SAM project has it."""

import json
import logging

logger = logging.getLogger()
logger.setLevel(logging.INFO)


def lambda_handler(event, context):
    if event.get("source") == "aws.events":
        logger.info("woken by %s", event.get("detail-type"))
        return None
    if event["httpMethod"] != "GET":
        return {"statusCode": 400, "body": json.dumps({"error": "use GET"})}
    name = (event["queryStringParameters"] or {}).get("name", "world")
    logger.info("greeting %s", name)
    return {
        "statusCode": 200,
        "headers": {"Content-Type": "text/plain", "Set-Cookie": f"name={name}"},
        "body": f"Hello, {name}, from {context.function_name} at {event['requestContext']['path']}",
    }
