"""A FUSE file system that holds requests until it is told to answer them.

It is a thread of the test, and speaks the protocol of <linux/fuse.h>. It has only
folders, which are all listed as empty. Only for a suite that root started and that has
a mount namespace of its own.
"""

import contextlib
import ctypes
import errno
import os
import stat
import struct
import threading

from harness import as_root

LOOKUP, FORGET, GETATTR, MKDIR, OPEN, READ, STATFS, INIT = 1, 2, 3, 9, 14, 15, 17, 26
OPENDIR, READDIR, RELEASEDIR, INTERRUPT, BATCH_FORGET = 27, 28, 29, 36, 42
REQUEST = struct.Struct("IIQQ16x")  # length, operation, id, node
ROOT, PARALLEL_DIROPS, DIRECT_IO = 1, 1 << 18, 1
MS_NOSUID, MS_NODEV, MNT_FORCE, MNT_DETACH = 2, 4, 1, 2
LIBC = ctypes.CDLL(None, use_errno=True)


class SlowMount:
    def __init__(self, path):
        self.path, self.owner = bytes(path), (os.getuid(), os.getgid())
        self.nodes = {}  # by parent and name
        self.slow = None
        self.held = {}  # by id
        self.lock = threading.Lock()
        path.mkdir(parents=True)
        with as_root():
            self.device = os.open("/dev/fuse", os.O_RDWR)
            options = b"fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other"
            flags = ctypes.c_ulong(MS_NOSUID | MS_NODEV)
            if LIBC.mount(b"slow", self.path, b"fuse", flags, options % self.device):
                raise OSError(ctypes.get_errno(), "cannot mount FUSE")
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def close(self):
        self.release()
        with as_root():
            assert LIBC.umount2(self.path, MNT_FORCE | MNT_DETACH) == 0
        self.thread.join()
        os.close(self.device)

    def hold(self, operation):
        """From now on, requests of this kind wait. A signal still ends the wait."""
        self.slow = operation

    def release(self):
        with self.lock:
            self.slow = None
            while self.held:
                self.answer(*self.held.popitem()[1])

    def names(self):
        return sorted(name.decode() for _, name in self.nodes)

    def serve(self):
        while True:
            try:
                request = os.read(self.device, 1 << 17)
            except OSError as error:
                if error.errno in (errno.ENODEV, errno.ECONNABORTED):
                    return
                raise
            _, operation, number, node = REQUEST.unpack_from(request)
            body = request[REQUEST.size :]
            with self.lock:
                if operation == INTERRUPT:
                    (number,) = struct.unpack("Q", body)
                    if self.held.pop(number, None):
                        self.reply(number, error=errno.EINTR)
                elif operation == self.slow:
                    self.held[number] = operation, number, node, body
                elif operation not in (FORGET, BATCH_FORGET):
                    self.answer(operation, number, node, body)

    def reply(self, number, body=b"", error=0):
        header = struct.pack("IiQ", 16 + len(body), -error, number)
        with contextlib.suppress(FileNotFoundError):  # the request was withdrawn
            os.write(self.device, header + body)

    def attributes(self, node):
        return struct.pack("Q52x4I12x", node, stat.S_IFDIR | 0o755, 2, *self.owner)

    def entry(self, node):
        """The kernel may cache none of it."""
        return struct.pack("Q32x", node) + self.attributes(node)

    def answer(self, operation, number, node, body):
        if operation == INIT:
            self.reply(number, struct.pack("4I4xI40x", 7, 31, 0, PARALLEL_DIROPS, 4096))
        elif operation == GETATTR:
            self.reply(number, bytes(16) + self.attributes(node))
        elif operation == LOOKUP:
            if found := self.nodes.get((node, body.rstrip(b"\0"))):
                self.reply(number, self.entry(found))
            else:
                self.reply(number, error=errno.ENOENT)
        elif operation == MKDIR:
            made = ROOT + 1 + len(self.nodes)
            self.nodes[node, body[8:].rstrip(b"\0")] = made
            self.reply(number, self.entry(made))
        elif operation == STATFS:
            self.reply(number, struct.pack("40x3I28x", 4096, 255, 4096))
        elif operation == OPENDIR:
            self.reply(number, bytes(16))
        elif operation in (READDIR, RELEASEDIR):
            self.reply(number)
        else:
            self.reply(number, error=errno.ENOSYS)


class TricklingFile(SlowMount):
    """Instead of folders it has one file, by any name. A read gives 100 bytes of it."""

    def __init__(self, path, content):
        self.content = content
        super().__init__(path)

    def attributes(self, node):
        if node == ROOT:
            return super().attributes(node)
        size, mode = len(self.content), stat.S_IFREG | 0o444
        return struct.pack("2Q44x4I12x", node, size, mode, 1, *self.owner)

    def answer(self, operation, number, node, body):
        if operation == LOOKUP:
            self.reply(number, self.entry(ROOT + 1))
        elif operation == OPEN:
            self.reply(number, struct.pack("8xI4x", DIRECT_IO))
        elif operation == READ:
            offset, size = struct.unpack_from("8xQI", body)
            self.reply(number, self.content[offset:][: min(size, 100)])
        else:
            super().answer(operation, number, node, body)
