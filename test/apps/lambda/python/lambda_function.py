"""A handler behind API Gateway's REST API, as a SAM project has it."""

import json
import logging
from http.cookies import SimpleCookie

logger = logging.getLogger()
logger.setLevel(logging.INFO)


def lambda_handler(event, context):
    if event.get("source") == "aws.events":
        logger.info("woken by %s", event.get("detail-type"))
        return None
    if event["httpMethod"] == "PUT":
        return {
            "statusCode": 200,
            "body": event["body"],
            "isBase64Encoded": event["isBase64Encoded"],
        }
    if event["httpMethod"] != "GET":
        return {"statusCode": 400, "body": json.dumps({"error": "use GET"})}
    cookies = SimpleCookie(event["headers"].get("cookie", "name=world"))
    name = (event["queryStringParameters"] or {}).get("name") or cookies["name"].value
    logger.info("greeting %s", name)
    return {
        "statusCode": 200,
        "headers": {"Content-Type": "text/plain", "Set-Cookie": f"name={name}"},
        "body": f"Hello, {name}, from {context.function_name} at {event['requestContext']['path']}",
    }
