"""A terminal to type into: the user's own tmux, inside which mpidbg opens its panes."""

import re
import shlex

from tests.support.processes import wait_until

USERS_CONFIG = "set -g prefix C-a\nbind -n F2 display mine\n"


class Screen:
    """`run` takes a command's words to its CompletedProcess, wherever the user is."""

    def __init__(self, run, command, size=(220, 70)):
        self._run = run
        line = f"{shlex.join(map(str, command))}; echo exit status $?; exec sleep 1000"
        configure = f"printf %s {shlex.quote(USERS_CONFIG)} >users.conf"
        assert run(["sh", "-c", configure]).returncode == 0
        self.outer(
            "-u", "-f", "users.conf", "new-session", "-d", "-x", size[0], "-y", size[1], line
        )
        self._keys = self.outer("list-keys")

    def outer(self, *words):
        done = self._run(["tmux", "-L", "users", *map(str, words)])
        assert done.returncode == 0, done.stderr
        return done.stdout

    def inner(self, *words):
        socket = self.outer("display", "-p", "#{socket_path}").strip().removesuffix("users")
        (name,) = set(self._run(["ls", socket]).stdout.split()) - {"users"}
        return self._run(["tmux", "-L", name, *words]).stdout

    @property
    def text(self):
        return self.outer("capture-pane", "-p")

    def panes(self):
        """The text of each, by its title."""
        rows = self.inner("list-panes", "-a", "-F", "#{pane_id} #{pane_title}").splitlines()
        pairs = (row.split(" ", 1) for row in rows)
        return {
            title: self.inner("capture-pane", "-p", "-J", "-S", "-", "-t", pane)
            for pane, title in pairs
        }

    def shows(self, pattern, times=1):
        try:
            wait_until(lambda: len(re.findall(pattern, self.text)) >= times, f"{times} x {pattern}")
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.text}") from None

    def type(self, line):
        self.outer("send-keys", "-l", line)
        self.press("Enter")

    def press(self, *keys):
        self.outer("send-keys", *keys)

    def close(self):
        """Once mpidbg has ended. Returns what it left on the terminal."""
        self.shows("exit status")
        text, socket = self.text, self.outer("display", "-p", "#{socket_path}").strip()
        assert (
            self.outer("list-keys") == self._keys
            and len(self.outer("list-windows").splitlines()) == 1
        )
        assert self._run(["ls", socket.removesuffix("users")]).stdout == "users\n"
        self.outer("kill-server")
        self._run(["rm", "-r", socket.removesuffix("users")])
        return text
