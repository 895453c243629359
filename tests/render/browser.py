"""Headless Chromium, on local files only."""

import shutil
import subprocess
import tempfile

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
LIGHT, DARK = "--blink-settings=preferredColorScheme=1", "--blink-settings=preferredColorScheme=0"
_OFFLINE = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]


def chromium(page, *flags):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium's sandbox refuses to start as root, which is who CI runs as.
        command = [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={profile}", *_OFFLINE]
        done = subprocess.run([*command, *flags, page.resolve().as_uri()], capture_output=True, check=True, timeout=120)
    return done.stdout.decode()


def screenshot(page, picture, width, height, scheme=LIGHT):
    chromium(page, f"--screenshot={picture}", f"--window-size={width},{height}", "--hide-scrollbars", scheme)
