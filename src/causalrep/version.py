"""The library's version. It stands alone, so that raising it retrains no kept run."""

VERSION = "0.4.0"
