"""Serve the page to this machine alone."""

import os
import socket
import warnings
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from embryosim.experiments.commands.terminal import console
from embryosim.experiments.config.settings import Config

HOST = "127.0.0.1"
_SOLARA = {
    "SOLARA_APP": "embryosim.experiments.app.page",
    "SOLARA_MODE": "production",  # which also skips the check that loads a page of solara.dev
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_TELEMETRY_SERVER_USER_ID": "none",
    "SOLARA_ASSETS_PROXY": "true",  # serve the scripts that the extra has installed
    "SOLARA_CHECK_HOOKS": "off",  # it warns of Mesa's own components
    "SOLARA_KERNEL_CULL_TIMEOUT": "1h",
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_THEME_TITLE": "embryosim",
}


def serve(
    config: Config,
    *,
    folder: Path,
    port: int,
    open_browser: bool,
    agent_class: str | None = None,
    **paths: Path | None,
) -> None:
    """Run the app until Ctrl+C. It writes under `folder`, and opens the `paths` of `Launch`."""
    os.environ.update(_SOLARA)  # Solara reads these when it is imported
    warnings.filterwarnings("ignore", "Cookies with samesite=none")
    with _listen(port) as listener:
        with console.status("Reading the tracks"):
            from embryosim.experiments.app.launch import Launch

            launch = Launch(config, folder, agent_class, **paths)
        from solara.server.starlette import app

        from embryosim.experiments.app.session import Sessions

        Sessions.current = Sessions(launch)
        app.routes.insert(0, Route("/reports/{name:path}", partial(_report, launch.reports)))
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        console.print(f"The app is at {url} (Ctrl+C stops it)")
        if open_browser:
            Thread(target=webbrowser.open, args=[url], daemon=True).start()
        settings = uvicorn.Config(
            own_pages_only(app),
            log_level="warning",
            workers=1,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(settings).run([listener])
        Sessions.current.end()


def _report(reports: Mapping[str, Path], request: Request) -> Response:
    """Answer with the file at this address, as a page that can run no script."""
    if (report := reports.get(request.scope["path"])) and report.is_file():
        return FileResponse(report, headers={"Content-Security-Policy": "sandbox"})
    return PlainTextResponse("This report is no longer there", 404)


def own_pages_only(app: ASGIApp) -> ASGIApp:
    """Refuse what a page of another site asks of loopback through the user's browser."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(f"Open the app at {HOST}", 403)(scope, receive, send)

    return guarded


def _is_own(headers: Headers) -> bool:
    address = f"http://{headers.get('host')}"
    is_local = urlsplit(address).hostname in (HOST, "localhost")
    return is_local and headers.get("origin", address) == address


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise OSError(f"Cannot use port {port} ({cause}): choose another with --port") from None
