"""Prints the JSON Schema of every message between the page and the server.

`npm run types` turns it into web/wire.d.ts, against which TypeScript checks the page's scripts.
"""

import json
from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import TupleSchema, WithDefaultSchema

from vitdemo.app.page_setup import Setup
from vitdemo.app.protocol.refusals import ErrorReply
from vitdemo.app.protocol.replies import Created, Status
from vitdemo.app.questions import Question
from vitdemo.app.routes import QUESTIONS
from vitdemo.app.services.storage.talk_files import Talk
from vitdemo.app.services.training.run_requests import TrainingRequest
from vitdemo.app.tabs.talks import TalkPhoto
from vitdemo.app.tabs.train import RunListing, SavedRunListing, Snapshots
from vitdemo.app.viewer import ViewerCall, ViewerValue
from vitdemo.figures.html_export import SelfContained
from vitdemo.review.reporting.report import ReportData

NOT_QUESTIONS = (
    Setup,
    Status,
    ErrorReply,
    Created,
    SelfContained,
    TrainingRequest,
    RunListing,
    SavedRunListing,
    Snapshots,
    Talk,
    TalkPhoto,
    ViewerCall,
    ViewerValue,
    ReportData,
)


class _ForTypeScript(GenerateJsonSchema):
    """Writes a schema in the way that json-schema-to-typescript reads best."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # The tool would make a type alias of every title.

    def default_schema(self, schema: WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # The tool would copy a named type for each use with a default.

    def tuple_schema(self, schema: TupleSchema) -> JsonSchemaValue:
        """Lists a tuple's items under "items", as draft 7 of JSON Schema does."""
        described = super().tuple_schema(schema)
        return {"items" if key == "prefixItems" else key: value for key, value in described.items()}


def _messages_of(name: str, question: Question) -> Any:
    """Returns a type with the question's request and its reply. Statuses are left out: only the transport sees them."""
    reply = question.reply_type
    options = get_args(reply) if get_origin(reply) in (Union, UnionType) else (reply,)
    answers: Any = Union[tuple(option for option in options if option is not Status)]  # noqa: UP007
    return create_model(f"{name}_question", request=(question.request_type, ...), reply=(answers, ...))


def wire_schema() -> JsonSchemaValue:
    questions: Any = {name: (_messages_of(name, question), ...) for name, question in QUESTIONS.items()}
    messages: Any = Union[create_model("Questions", **questions), *NOT_QUESTIONS]
    return TypeAdapter(messages).json_schema(schema_generator=_ForTypeScript) | {"title": "Message"}


if __name__ == "__main__":
    print(json.dumps(wire_schema()))
