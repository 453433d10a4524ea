"""The check on a sketch's size parameters."""

from numbers import Integral

from eddyline.base.errors import InputError


def checked_size(name: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)
