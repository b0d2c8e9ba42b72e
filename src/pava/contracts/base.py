"""What all parts of a contract share."""

from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from pava.core.expressions import columns_of, compared
from pava.errors import suggest

_MEASURED = {"pi", "π", "prevalence", "prior", "base_rate", "tpr", "fpr", "ledger"}


class Section(BaseModel):
    """A top-level section that reads columns says so in a method `uses`, which yields `Use`s."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, value: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value if isinstance(value, dict) else ():
            if key not in known:
                advice = suggest(str(key), known)
                if value[key] is None:
                    advice += " Inside { }, text that holds a comma goes in quotes."
                if str(key).lower() in _MEASURED:
                    advice = (
                        "A contract cannot state or borrow π, TPR or FPR: each pool's are "
                        "measured on that pool, from `truth.known` or from `pava sample`."
                    )
                context = {"key": key, "advice": advice}
                raise PydanticCustomError("unknown_key", 'unknown key "{key}". {advice}', context)
        return value


def refuse_empty(section: Section, *, but: str) -> None:
    """Refuse a key that was left empty, in a section where that would require nothing."""
    for key in sorted(section.model_fields_set - {but}):
        if getattr(section, key) is None:
            name = type(section).model_fields[key].alias or key
            raise ValueError(f"`{name}` is empty. Give it a value, or remove it")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _spelled(value: Any) -> Any:
    """A name may look like a number, as in `version: 1.10`. The loader keeps its spelling."""
    if isinstance(value, bool):
        return str(value).lower()
    return getattr(value, "spelling", value)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def shorthand(key: str, long_form: Any) -> BeforeValidator:
    """Let plain text stand for `{key: text}`."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value,
        json_schema_input_type=str | long_form,
    )


Text = Annotated[str, Field(pattern=r"\S"), BeforeValidator(_spelled)]
Names = Annotated[
    tuple[Text, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])
]
"""One name, or a list of names."""
Expression = Annotated[str, Field(pattern=r"\S")]
"""SQL over the declared columns."""
Code = Annotated[str, Field(pattern=r"^.+\.py:\w+$")]
"""`checks/file.py:function`."""
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_boolean)]
Positive = Annotated[int, Field(gt=0), BeforeValidator(_not_boolean)]

Keys = tuple[str | int, ...]
"""A place in a contract."""
STEP_FIELDS = ("index", "position", "chars", "tokens", "text", "tools", "tool")


class Use(NamedTuple):
    """A place in the contract that reads columns, by name or through an expression."""

    keys: Keys
    sql: str | None = None
    names: tuple[str, ...] = ()
    of_steps: bool = False
    """The expression can also read a step's fields."""
    whole: bool = True
    """The index must hold the values. If not, they are read from the raw record when needed."""

    @property
    def columns(self) -> frozenset[str]:
        read = columns_of(self.sql) if self.sql else frozenset(self.names)
        return read - set(STEP_FIELDS) if self.of_steps else read

    @property
    def compared(self) -> frozenset[str]:
        """The columns that cannot be `json`."""
        return self.columns & compared(self.sql) if self.sql else frozenset()

    def under(self, *keys: str | int) -> "Use":
        return self._replace(keys=(*keys, *self.keys))
