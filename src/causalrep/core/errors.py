"""Errors that a user can act on. Stages print them as one message, without a traceback."""


class CausalrepError(Exception):
    """Base of every error that names its own cause."""


class ConfigError(CausalrepError, ValueError):
    """A setting is unknown, of the wrong type or out of range."""


class DataError(CausalrepError, ValueError):
    """Data or a stored file is missing, damaged or unfit for the method."""


class DivergedError(CausalrepError, ArithmeticError):
    """A loss or a score stopped being finite."""


class CausalrepWarning(UserWarning):
    """Something that a user should know before trusting a model."""
