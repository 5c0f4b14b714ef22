"""Starts a browser with its sandbox and without a network."""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import psutil

from crawler import limits
from crawler.render.chromium.programs import NoBrowserError, NoSandboxError

# Interception misses WebSocket, WebTransport, WebRTC and preconnects. These flags stop them.
NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
DISABLED_FEATURES = (
    "HttpsUpgrades", "MediaRouter", "Prerender2", "WebRtcHideLocalIpsWithMdns",
    "IsolateSandboxedIframes",
    # These would give each page a new process or frame.
    "BackForwardCache", "ProactivelySwapBrowsingInstance", "RenderDocument",
    # Full Chromium would start these for each page, at about the cost of the page itself.
    "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "InitialWebUI",
    "WebUIReloadButton", "PreloadTopChromeWebUI", "SpareRendererForSitePerProcess",
)  # fmt: skip
_FLAGS = (
    "--headless", "--remote-debugging-pipe", "--no-startup-window", "--no-first-run",
    "--disable-gpu", "--disable-site-isolation-trials",
    "--disable-extensions", "--disable-background-networking", "--disable-sync",
    "--disable-component-update", "--disable-breakpad", "--disable-dev-shm-usage", "--mute-audio",
    "--block-new-web-contents", "--password-store=basic", "--use-mock-keychain",
    # A fixed seed makes a page ask for the same URLs when it is replayed.
    f"--js-flags=--random-seed=1 --max-old-space-size={2 * limits.RENDER_MEMORY // limits.MIB}",
)  # fmt: skip
# The browser talks on descriptors 3 and 4, and exits when they close. The shell then removes its
# folder, even if the crawl was killed.
_SCRIPT = (
    '"$@" 3<&0 4<&0 </dev/null >/dev/null 2>"$0/log"; rm -rf -- "$0/home" "$0/log"; rmdir "$0"'
)
_PASSED_VARIABLES = ("PATH", "LANG", "TZ", "LD_LIBRARY_PATH", "CHROME_DEVEL_SANDBOX")
_LONGEST_ROOT = 24  # bytes; the browser makes a socket far below it, whose path may have 103
_USUAL_ROOTS = ("/tmp", "/var/tmp")


def _temporary_root(*, for_nobody: bool) -> str:
    """The user's own, unless the browser could not work there."""
    root = Path(tempfile.gettempdir()).resolve()
    is_open = all(folder.stat().st_mode & stat.S_IXOTH for folder in (root, *root.parents))
    if len(bytes(root)) > _LONGEST_ROOT or (for_nobody and not is_open):
        return next((each for each in _USUAL_ROOTS if os.access(each, os.W_OK)), str(root))
    return str(root)


class Process:
    def __init__(self, program: str, user_agent: str, *, sandbox: bool) -> None:
        self._program = program
        is_nobody = sandbox and os.geteuid() == 0
        root = _temporary_root(for_nobody=is_nobody)
        self._folder = Path(tempfile.mkdtemp(prefix="mannerly-browser-", dir=root))
        home = self._folder / "home"
        home.mkdir()
        flags = [*_FLAGS, *NO_NETWORK, f"--disable-features={','.join(DISABLED_FEATURES)}"]
        flags += [f"--user-agent={user_agent}", f"--user-data-dir={home / 'profile'}"]
        if not sandbox:
            flags.append("--no-sandbox")
        variables = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
        self.socket, theirs = socket.socketpair()
        self._log = (self._folder / "log").open("w+", errors="replace")
        try:
            theirs.setblocking(True)
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, self._folder, program, *flags],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=variables | {"HOME": str(home), "TMPDIR": str(home)},
                start_new_session=True,  # Ctrl-C is for the crawl alone
                **(self._as_nobody() if is_nobody else {}),
            )
        except BaseException:
            self._clean_up()
            raise
        finally:
            theirs.close()

    def why_it_failed(self) -> NoBrowserError:
        log = self._log.read(100_000)
        if "sandbox" in log.lower() or "namespace" in log.lower():
            return NoSandboxError(
                "the browser's sandbox cannot start here; allow user namespaces, or pass"
                " --no-sandbox if you trust the sites"
            )
        last_line = log.strip().rpartition("\n")[2][:200] or "it does not answer"
        return NoBrowserError(
            f"{self._program} does not start ({last_line}); name another with --browser"
        )

    def renderers(self) -> set[psutil.Process]:
        """Among its descendants. The ids that it reports may be those of another namespace."""
        found = set()
        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(self._shell.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if "--type=renderer" in " ".join(process.cmdline()):
                        found.add(process)
        return found

    def kill(self) -> None:
        if self._shell.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._shell.pid, signal.SIGKILL)
            self._shell.wait()
        self._clean_up()

    def _as_nobody(self) -> dict[str, Any]:
        """Chromium refuses to use its sandbox as root."""
        nobody = pwd.getpwnam("nobody")
        for path in (self._folder, *self._folder.iterdir()):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _clean_up(self) -> None:
        self.socket.close()
        self._log.close()
        shutil.rmtree(self._folder, ignore_errors=True)
