"""Speaks mpirecordd's protocol by hand, so that tests can say what the recorder never would."""
import contextlib
import fcntl
import os
import socket
import struct
import threading

WATCH, FINISH, SOURCE, WARNING, GRANTED, REFUSED, NOTES, PROBES, GROUP, PLACE, LEND = range(11)


class Connection:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(30)
        if path is not None:
            self.socket.connect(path)
        self.descriptors = []

    def ask(self, kind, body="", version=1, descriptors=()):
        """Returns the answer's messages as [kind, text], up to its last one."""
        try:
            socket.send_fds(self.socket, [struct.pack("HH", version, kind) + body.encode("latin-1")], descriptors)
        except (BrokenPipeError, ConnectionResetError):
            pass  # refused before we spoke
        answer = []
        while not answer or answer[-1][0] not in (GRANTED, REFUSED, FINISH):
            try:
                data, descriptors, _, _ = socket.recv_fds(self.socket, 1 << 16, 1)
            except ConnectionResetError:
                continue
            if not data:
                break
            self.descriptors += descriptors
            answer.append([struct.unpack("HH", data[:4])[1], data[4:].decode("latin-1")])
        return answer

    def borrow(self, thread=None, event=9, fields=4):
        loan = struct.pack("9Q", thread or threading.get_native_id(), event, 1, fields, 0, 0, 0, 0, 0)
        return self.ask(LEND, loan.decode("latin-1"))

    def watch(self, classes, thread=None):
        return self.ask(WATCH, f"{thread or threading.get_native_id()} {classes}")

    def place(self, file, *offsets, thread=None):
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self.socket.send(struct.pack("HH", 1, PROBES))
        body = " ".join(map(str, [thread or threading.get_native_id(), *offsets]))
        return self.ask(PLACE, body, descriptors=[] if file is None else [file])

    def counts(self):
        """Enables the events that were handed over, and returns a function that reads their sum."""
        for descriptor in self.descriptors:
            fcntl.ioctl(descriptor, 0x2400)  # PERF_EVENT_IOC_ENABLE
        return lambda: sum(struct.unpack("Q", os.read(descriptor, 8))[0] for descriptor in self.descriptors)
