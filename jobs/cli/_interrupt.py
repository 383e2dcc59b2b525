"""Ctrl-C ends the process at once, wherever it is: a store survives that, as it survives being killed."""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress

_INTERRUPTED = 130


def exit_on_interrupt() -> None:
    # Python runs its handlers only between bytecodes of the main thread, which may sit in a kernel, a compiler or a
    # sort. The wake-up socket is written at once, and another thread waits on it.
    listener, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.detach())
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_wait_and_exit, args=[listener], daemon=True).start()


def _wait_and_exit(listener: socket.socket) -> None:
    while listener.recv(1)[0] != signal.SIGINT:
        pass
    try:
        for temporary in list(getattr(sys.modules.get("citehop.featurestore.files"), "unfinished", ())):
            with suppress(OSError):  # Windows keeps a file that is still open
                temporary.unlink()
        os.write(2, b"\nInterrupted. Run the same command again to go on from here.\n")
    finally:
        os._exit(_INTERRUPTED)
