"""The exception type for errors that are reported to users."""


class InputError(ValueError):
    """An unusable file or setting. The plain-text message gives the cause and the remedy."""
