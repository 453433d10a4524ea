"""Whether a service can still store what it is sent."""

import tempfile
import time
from pathlib import Path

#: About what one large request adds to the journal.
_PROBE = bytes(256 << 10)
#: A load balancer sends nothing to a service that fails its check, so no later write would clear
#: the failure. It lapses after this many seconds instead.
_FAILURE_SECONDS = 30.0


class StorageCheck:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._failing_until = 0.0

    def note_failure(self) -> None:
        self._failing_until = time.monotonic() + _FAILURE_SECONDS

    def note_success(self) -> None:
        self._failing_until = 0.0

    def is_writable(self) -> bool:
        """Only a write can tell: the free space says nothing of quotas or read-only mounts."""
        if time.monotonic() < self._failing_until:
            return False
        try:
            with tempfile.TemporaryFile(dir=self._folder) as probe:
                probe.write(_PROBE)
        except OSError:
            return False
        return True
