"""The errors that users are meant to read. The command prints them without a traceback."""


class OutgrowError(Exception):
    """Something went wrong that the user can put right."""


class InputError(OutgrowError, ValueError):
    """A file, name or setting cannot be used as given."""


class TeacherError(InputError):
    """A teacher raised an exception, or gave an action that is not allowed."""


class DivergedError(OutgrowError, ArithmeticError):
    """Training produced numbers that are not finite."""


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f'{purpose} needs the "{extra}" extra. In Outgrow\'s folder, run: pip install ".[{extra}]"')
