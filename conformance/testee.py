"""Answers protobuf's conformance runner with dynproto's public names. `conformance/run` starts it.

Requests arrive on standard input and responses leave on standard output, each after its length.
The one argument is the folder of the suite's .proto files.
"""

import sys
from typing import Any

import dynproto as dp

LENGTH_SIZE = 4


def read_payload(schema: dp.Schema, request: Any) -> Any:
    message_type = schema[request.message_type]
    match dp.which(request, "payload"):
        case "protobuf_payload", data:
            return message_type.parse(data)
        case "json_payload", text:
            lenient = schema["TestCategory"].JSON_IGNORE_UNKNOWN_PARSING_TEST
            return message_type.from_json(text, ignore_unknown=request.test_category == lenient)
        case "text_payload", text:
            return message_type.from_text(text)
    raise NotImplementedError("an unknown input format")


def write_payload(schema: dp.Schema, request: Any, message: Any) -> dict[str, bytes | str]:
    match schema["WireFormat"](request.requested_output_format).name:
        case "PROTOBUF":
            return {"protobuf_payload": dp.to_bytes(message)}
        case "JSON":
            return {"json_payload": dp.to_json(message)}
        case "TEXT_FORMAT":
            return {"text_payload": dp.to_text(message, unknown=request.print_unknown_fields)}
    raise NotImplementedError("an unknown output format")


def answer(schema: dp.Schema, request: Any) -> dict[str, bytes | str]:
    """The fields of the response. Any other exception ends the testee, and so fails the run."""
    try:
        return write_payload(schema, request, read_payload(schema, request))
    except dp.DecodeError as error:
        return {"parse_error": str(error)}
    except dp.EncodeError as error:
        return {"serialize_error": str(error)}


def main() -> None:
    schema = dp.load(sys.argv[1])
    requests, responses = sys.stdin.buffer, sys.stdout.buffer
    while length := requests.read(LENGTH_SIZE):
        data = requests.read(int.from_bytes(length, "little"))
        fields = answer(schema, schema["ConformanceRequest"].parse(data))
        response = dp.to_bytes(schema["ConformanceResponse"](**fields))
        responses.write(len(response).to_bytes(LENGTH_SIZE, "little") + response)
        responses.flush()


if __name__ == "__main__":
    main()
