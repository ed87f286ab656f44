import pytest

import dynproto as dp
from dynproto.display import html, text

VAULT = """
syntax = "proto3";
package vault;
import "google/protobuf/any.proto";

message Login {
  string user = 1;
  string password = 2 [debug_redact = true];
  fixed64 pin = 3 [debug_redact = true];
}

message Vault {
  bytes note = 1;
  Login login = 2;
  Login sealed = 3 [debug_redact = true];
  map<string, string> keys = 4 [debug_redact = true];
  map<int32, Login> logins = 5;
  google.protobuf.Any packed = 6;
  repeated string codes = 7 [debug_redact = true];
  repeated Login others = 8;
}
"""


@pytest.fixture(scope="session")
def vault():
    return dp.loads(VAULT)


@pytest.fixture(params=[text.render, html.render], ids=["text", "html"])
def render(request):
    return request.param
