"""Which sockets of a shared network namespace belong to a job."""

from stallscope_collector.machine import Machine, proc_sockets


class SocketOwnership:
    """Reads the open files of a job's processes in turn, because all of them can be too many for one second."""

    def __init__(self) -> None:
        self._by_pid: dict[int, list[int]] = {}
        self._last_read = 0
        self._allowance = 0

    def inodes(self, machine: Machine, pids: list[int], descriptors_per_s: int) -> set[int]:
        """Raises PermissionError if the open files of all that were tried are hidden, and none is known."""
        self._by_pid = {pid: self._by_pid[pid] for pid in pids if pid in self._by_pid}
        self._allowance = min(0, self._allowance) + descriptors_per_s  # A large process uses up later seconds' share.
        refusal = None
        for pid in sorted(pids, key=lambda pid: pid <= self._last_read):
            if self._allowance <= 0:
                break
            self._last_read = pid
            try:
                held = proc_sockets.open_sockets(machine, pid)
            except PermissionError as error:
                refusal = error
            except OSError:
                continue  # It has ended.
            else:
                self._by_pid[pid] = held.inodes
                self._allowance -= held.descriptors
        if refusal and not self._by_pid:
            raise refusal
        return {inode for inodes in self._by_pid.values() for inode in inodes}
