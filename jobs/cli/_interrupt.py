"""Ctrl-C ends the process at once, wherever it is: a store survives that, as it survives being killed."""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress

_INTERRUPTED = 130
_REMOVE_FOLDERS = f"import shutil, sys; [shutil.rmtree(path, True) for path in sys.argv[1:]]; sys.exit({_INTERRUPTED})"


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
        unfinished = list(getattr(sys.modules.get("citehop.featurestore.files"), "unfinished", ()))
        folders = [path for path in unfinished if path.is_dir()]
        for temporary in set(unfinished) - set(folders):
            with suppress(OSError):  # Windows keeps a file that is still open
                temporary.unlink()
        os.write(2, b"\nInterrupted. Run the same command again to go on from here.\n")
        if folders and os.name == "posix":
            # The job's threads still work in them. They end when the process becomes another program.
            os.execv(sys.executable, [sys.executable, "-I", "-c", _REMOVE_FOLDERS, *folders])
    finally:
        os._exit(_INTERRUPTED)
