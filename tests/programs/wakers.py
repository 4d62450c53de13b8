"""A receive that nobody answers, in the main thread or in one that Ctrl-C can release."""

import sys
import threading

from mpi4py import MPI


def receive():
    print("ready", flush=True)
    MPI.COMM_SELF.Recv(bytearray(1), 0)


never = threading.Event()
if sys.argv[1] == "main_receives":
    threading.Thread(target=never.wait, daemon=True).start()
    receive()
listener = threading.Thread(target=receive)
listener.start()
try:
    never.wait()
except KeyboardInterrupt:
    MPI.COMM_SELF.Send(bytearray(1), 0)
listener.join()
