"""Errors that a user can mend. The command line prints them without a traceback."""


class MinilrpError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class InputError(MinilrpError, ValueError):
    """A text, file or option that cannot be used as it is."""


class DeviceError(MinilrpError, RuntimeError):
    """The device that was asked for is missing or too small."""


class NonFiniteError(MinilrpError, FloatingPointError):
    """A computation gave NaN or infinity."""
