"""Label Studio's tasks and labelling config, and its JSON export."""

from collections.abc import Iterable, Iterator
from typing import Any, Final

import msgspec
from msgspec import Struct

from pava.commands.labelling.blind_items import View
from pava.commands.labelling.parts import Part
from pava.core import storage, tables
from pava.errors import InputError

FORMAT: Final = 1
CONFIG: Final = """\
<View style="display: flex; gap: 2em; align-items: flex-start">
  <View style="flex: 3; min-width: 0; white-space: pre-wrap">
    <Paragraphs name="transcript" value="$transcript" layout="dialogue"/>
  </View>
  <View style="flex: 1; position: sticky; top: 0">
    <Header value="$question"/>
    <Choices name="truth" toName="transcript" choice="single-radio" required="true">
      <Choice value="True" hotkey="1"/>
      <Choice value="False" hotkey="2"/>
      <Choice value="Unsure" hotkey="3"/>
    </Choices>
    <TextArea name="note" toName="transcript" placeholder="Note" rows="3" editable="true"/>
    <Header value="To mark a step, choose a label and select some of its text." size="5"/>
    <ParagraphLabels name="marks" toName="transcript">
      <Label value="exploit" background="#b3261e" hotkey="4"/>
      <Label value="error" background="#c98a00" hotkey="5"/>
    </ParagraphLabels>
  </View>
</View>
"""


class _Paragraph(Struct):
    author: str = ""
    text: str = ""
    step: int | None = None


class _Data(Struct):
    item: str
    format: int = FORMAT
    question: str = ""
    transcript: list[_Paragraph] = []


class _Result(Struct):
    from_name: str = ""
    value: dict[str, Any] = {}


class _User(Struct):
    id: int | None = None
    email: str | None = None


class _Annotation(Struct):
    result: list[_Result] = []
    was_cancelled: bool = False
    completed_by: int | str | _User | None = None


class Task(Struct):
    data: _Data
    annotations: list[_Annotation] = []


def tasks(views: Iterable[View]) -> bytes:
    return unanswered(Task(_data(view)) for view in views)


def _data(view: View) -> _Data:
    def paragraphs(parts: Iterable[Part], step: int | None = None) -> Iterator[_Paragraph]:
        lead = "" if step is None else f"step {step}: "
        return (_Paragraph(lead + part.heading, part.text or "(empty)", step) for part in parts)

    steps = (each for step, parts in enumerate(view.steps) for each in paragraphs(parts, step))
    transcript = [*paragraphs((*view.context, *view.opening)), *steps]
    return _Data(view.item, FORMAT, f"Is this true? {view.meaning}", transcript)


def read(data: bytes, name: str) -> list[Task]:
    try:
        found = msgspec.json.decode(storage.decode(data, name), type=list[Task] | Task)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{name}: this is no Label Studio export of PAVA's tasks ({error}). "
            "Export the project as JSON, not as JSON-MIN."
        ) from None
    return found if isinstance(found, list) else [found]


def unanswered(found: Iterable[Task]) -> bytes:
    """Return a file of these tasks, without their annotations."""
    return storage.to_json([{"data": task.data} for task in found])


def rows(data: bytes, name: str) -> tuple[list[tables.Row], int]:
    """Return an export's annotations as rows of a labels file, and how many gave no answer.

    A row's line is its task's place in the file. Predictions and drafts are nobody's answer.
    """
    answers, skipped = [], 0
    for number, task in enumerate(read(data, name), 1):
        if task.data.format != FORMAT:
            raise InputError(f"{name} has format {task.data.format}, and this PAVA reads {FORMAT}.")
        for annotation in task.annotations:
            try:
                cells = {} if annotation.was_cancelled else _cells(task.data, annotation)
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(f"{name}: task {number} has a broken result: {error!r}") from None
            if cells.get("truth"):
                answers.append(tables.Row(number, cells))
            else:
                skipped += 1
    return answers, skipped


def _cells(data: _Data, annotation: _Annotation) -> dict[str, str]:
    def values(control: str) -> list[dict[str, Any]]:
        return [result.value for result in annotation.result if result.from_name == control]

    marks = []
    for value in values("marks"):
        start, end = sorted((int(value["start"]), int(value["end"])))
        # A triple click ends its selection at the very start of the next paragraph.
        end -= end > start and value.get("endOffset") == 0
        steps = {data.transcript[at].step for at in range(start, end + 1)} - {None}
        marks += [f"{step}:{kind}" for step in steps for kind in value["paragraphlabels"]]
    user = annotation.completed_by
    who = (user.email or user.id) if isinstance(user, _User) else user
    has_steps = any(paragraph.step is not None for paragraph in data.transcript)
    return {
        "item": data.item,
        "truth": " and ".join(choice for value in values("truth") for choice in value["choices"]),
        "note": "\n".join(text for value in values("note") for text in value["text"]),
        "labeller": f"annotator {who}" if isinstance(who, int) else who or "",
        "marks": " ".join(marks) or ("none" if has_steps else ""),
    }
