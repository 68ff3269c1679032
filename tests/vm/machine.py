"""The virtual machine: qemu's emulation, with one processor and no network device."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from terminal import PATIENCE, Terminal

WRITES_A_SECOND = 10
QEMU = """nice -n 2 qemu-system-x86_64 -nodefaults -display none -nic none -no-reboot -accel tcg -m 1024
    -virtfs local,path=share,mount_tag=share,security_model=none
    -chardev file,id=console,path=console.log,append=on -serial chardev:console"""
# On a busy host, systemd's usual time-out would give up on the serial lines.
KERNEL_ARGUMENTS = "console=ttyS0 rw mitigations=off no_timer_check panic=-1 systemd.default_timeout_start_sec=600"
KERNEL_ARGUMENTS += " loglevel=4"


class Machine:
    """`ann` is logged in as the ordinary user. `other` is a second terminal, left at its getty."""

    qemu: subprocess.Popen[bytes]
    ann: Terminal
    other: Terminal

    def __init__(self, work: Path) -> None:
        self.image, self.folder = work / "image", work / "run"
        self.share = self.folder / "share"
        self.slow_disks: list[Path] = []
        subprocess.run(["cp", "--sparse=always", self.image / "disk", self.folder], check=True)

    def add_slow_disks(self, names: Sequence[str]) -> None:
        """From the next boot, each is an empty ext4 at /dev/disk/by-id/virtio-<name>."""
        self.slow_disks = [self.folder / name for name in names]
        for disk in self.slow_disks:
            options = ["-t", "ext4", "-b", "4096", "-E", "lazy_itable_init=0,root_owner=1000:1000"]
            subprocess.run(["mke2fs", "-q", *options, disk, "64M"], check=True, stdout=subprocess.DEVNULL)

    def boot(self) -> None:
        """Starts it, with nobody logged in."""
        command = [*QEMU.split(), "-append", KERNEL_ARGUMENTS]
        command += ["-kernel", str(self.image / "kernel"), "-initrd", str(self.image / "initrd")]
        for disk in ["disk", *(disk.name for disk in self.slow_disks)]:
            # A killed qemu loses nothing that it has written, so the host need not sync.
            throttle = f",throttling.iops-write={WRITES_A_SECOND}" if disk != "disk" else ""
            command += ["-drive", f"file={disk},id={disk},format=raw,if=none,cache=unsafe{throttle}"]
            command += ["-device", f"virtio-blk-pci,drive={disk},serial={disk}"]
        lines = [socket.socketpair() for _ in range(2)]
        for number, (_, far) in enumerate(lines):
            command += ["-chardev", f"socket,id=line{number},fd={far.fileno()}", "-serial", f"chardev:line{number}"]
        self.qemu = subprocess.Popen(command, cwd=self.folder, pass_fds=[far.fileno() for _, far in lines])
        for _, far in lines:
            far.close()
        self.ann, self.other = (Terminal(near, self.folder / f"tty{n}.log") for n, (near, _) in enumerate(lines, 1))

    def reboot(self) -> None:
        self.ann.type("sudo systemctl reboot")
        self.qemu.wait(PATIENCE)
        self.boot()

    def cut_power(self) -> None:
        self.qemu.kill()
        self.qemu.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Meanwhile its disks hold just what a cut would leave."""
        self.qemu.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.qemu.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.qemu.send_signal(signal.SIGCONT)
