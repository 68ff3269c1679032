"""A serial line with a getty on it, used as a person would."""

import re
import socket
import time
from pathlib import Path

PATIENCE = 600.0
PROMPT = r"<status (\d+)>"


class Terminal:
    def __init__(self, port: socket.socket, log: Path) -> None:
        self.port, self.log = port, log
        self.unread = ""

    def receive(self, timeout: float) -> bool:
        """Takes in what comes within the time, and says whether anything did."""
        self.port.settimeout(timeout)
        try:
            data = self.port.recv(1 << 16)
        except (TimeoutError, ConnectionResetError):
            return False
        with self.log.open("ab") as log:
            log.write(data)
        self.unread += data.decode(errors="replace").replace("\r", "")
        return bool(data)

    def expect(self, pattern: str, patience: float = PATIENCE) -> tuple[str, re.Match[str]]:
        """Reads past a match, and gives it with the text before it."""
        deadline = time.monotonic() + patience
        while not (match := re.search(pattern, self.unread)):
            if not self.receive(max(deadline - time.monotonic(), 0.01)):
                raise TimeoutError(f"no {pattern!r} came after:\n{self.unread[-3000:]}")
        before, self.unread = self.unread[: match.start()], self.unread[match.end() :]
        return before, match

    def type(self, line: str) -> None:
        with self.log.open("a") as log:
            log.write(f"\n$ {line}\n")
        self.port.sendall(f"{line}\n".encode())

    def log_in(self, user: str) -> None:
        self.expect("login: ")
        self.type(user)
        self.expect(rf"{user}@vm:.*[$#] ")
        self.type("stty -echo; set +o emacs; unalias -a; export TERM=dumb PAGER=cat; PS1='<status $?>'")
        self.expect(PROMPT)

    def log_out(self) -> None:
        self.type("exit")

    def attempt(self, command: str, patience: float = PATIENCE) -> tuple[int, str]:
        """The status and the output of one line. A command that asks a question times out."""
        self.type(command)
        output, prompt = self.expect(PROMPT, patience)
        return int(prompt[1]), output

    def run(self, command: str, patience: float = PATIENCE) -> str:
        status, output = self.attempt(command, patience)
        assert status == 0, f"`{command}` exited {status}:\n{output}"
        return output.strip()

    def wait_until(self, condition: str) -> None:
        self.run(f"until {condition}; do sleep 1; done")
