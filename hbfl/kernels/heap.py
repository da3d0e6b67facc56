"""Batches of ever new shapes leave holes in glibc's heap: a gigabyte of them, for Flan-T5-small."""

import ctypes
import platform


def release_free_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
