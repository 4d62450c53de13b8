"""Drives `mpidbg` through gdb's machine interface, and insists on its grammar."""

import queue
import re
import subprocess
import threading

from tests.support.commands import MPIDBG
from tests.support.processes import DEADLINE

_STRING = r'"(?:[^"\\]|\\.)*"'
_RECORD = re.compile(rf"\d*[\^*+=][\w-]+(,(?:{_STRING}|[\w=,{{}}\[\]-])*)?|[~@&]{_STRING}|\(gdb\) ")


class Editor:
    """Reads both streams as one, as Emacs does."""

    def __init__(self, *words):
        self.process = subprocess.Popen(
            [*MPIDBG, *map(str, words)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.lines, self._token, self._unread = [], 1000, queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with self.process.stdout as stream:
            for line in stream:
                self._unread.put(line.removesuffix("\n"))
        self._unread.put(None)

    def until(self, pattern):
        """The lines up to one that matches, or with None up to the end."""
        first = len(self.lines)
        while (line := self._unread.get(timeout=DEADLINE)) is not None:
            self.lines.append(line)
            assert _RECORD.fullmatch(line), line
            assert "Traceback" not in line and "Python Exception" not in line, self.lines[first:]
            if pattern and re.match(pattern, line):
                break
        assert line or not pattern, self.lines[first:]
        return "\n".join(self.lines[first:])

    def ask(self, command):
        """All up to its result."""
        self._token += 1
        self.process.stdin.write(f"{self._token}{command}\n")
        self.process.stdin.flush()
        return self.until(rf"{self._token}\^")

    def console(self, command):
        return self.ask(f'-interpreter-exec console "{command}"')

    def quit(self):
        self.ask("-gdb-exit")
        self.process.stdin.close()
        self.until(None)
        return self.process.wait(DEADLINE)
