"""Open files so that they can be renamed and removed meanwhile, which Windows must be told."""

import os
import sys
from contextlib import suppress

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    _READ, _WRITE, _DELETE = 0x80000000, 0x40000000, 0x10000
    _SHARE_ALL, _CREATE_NEW, _OPEN_EXISTING, _NORMAL = 7, 1, 3, 0x80
    _SHARING_VIOLATION = 32

    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.argtypes = [LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE]
    _create_file.restype = HANDLE

    def _open(path: str, access: int, disposition: int) -> int:
        handle = _create_file(path, access, _SHARE_ALL, None, disposition, _NORMAL, None)
        if handle == HANDLE(-1).value:
            code = ctypes.get_last_error()
            raise OSError(None, ctypes.FormatError(code).rstrip(". "), path, code)
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)

    def opener(path: str, flags: int) -> int:
        """For `open`, in the modes "rb", "xb" and "x+b"."""
        if flags & os.O_CREAT:
            return _open(path, _READ | _WRITE, _CREATE_NEW)
        return _open(path, _READ, _OPEN_EXISTING)

    def is_held(path: str) -> bool:
        """Whether a program has the file open, and lets nobody replace it."""
        try:
            os.close(_open(path, _DELETE, _OPEN_EXISTING))
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        return False

    def replace(new: str, target: str) -> None:
        """A file that is open, such as a mapped model, can only be moved out of the way."""
        try:
            os.replace(new, target)
        except PermissionError:
            os.rename(target, old := f"{new}.old")
            try:
                os.rename(new, target)
            except OSError:
                os.rename(old, target)
                raise
            with suppress(OSError):  # It goes when its last user closes it.
                os.close(os.open(old, os.O_RDONLY | os.O_TEMPORARY))

else:
    opener = None
    replace = os.replace

    def is_held(path: str) -> bool:
        return False
