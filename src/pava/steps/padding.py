"""The nulls with which a table gives every call the arguments of all the others."""

from typing import Any

_ARGUMENTS = ("arguments", "args", "input", "parameters", "response")


def is_padded(entries: list[Any]) -> bool:
    """Say whether the entries were a table's structs, also if they were saved as JSON since.

    Then all objects in the same place have the same keys, and not only arguments are null.
    """
    shapes: dict[tuple[str, ...], Any] = {}
    has_null = False
    waiting: list[tuple[tuple[str, ...], Any]] = [((), entries)]
    while waiting:
        place, value = waiting.pop()
        if isinstance(value, list):
            waiting += ((place, part) for part in value)
        elif isinstance(value, dict):
            if shapes.setdefault(place, value.keys()) != value.keys():
                return False
            waiting += (((*place, key), part) for key, part in value.items())
        elif value is None:
            has_null |= not any(key in _ARGUMENTS for key in place)
    return has_null and len(entries) > 1


def unpadded(value: Any, *, inside: bool = False) -> Any:
    """Return the value without the null members of its calls' arguments."""
    if isinstance(value, list):
        return [unpadded(part, inside=inside) for part in value]
    if not isinstance(value, dict):
        return value
    kept = ((key, part) for key, part in value.items() if part is not None or not inside)
    return {key: unpadded(part, inside=inside or key in _ARGUMENTS) for key, part in kept}
