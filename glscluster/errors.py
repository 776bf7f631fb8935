"""Every error that glscluster raises on purpose."""


class GlsclusterError(Exception):
    """The base class. The message is one line that names the cause."""


class OptionError(GlsclusterError, ValueError):
    """An option has a value that cannot work, whatever the input."""


class InputError(GlsclusterError, ValueError):
    """An image, mask or palette cannot be used."""


class OutputError(GlsclusterError, OSError):
    """A result cannot be written, or would replace a file that must be kept."""


class SchedulerError(GlsclusterError, ConnectionError):
    """A Dask scheduler or its workers cannot do the work."""
