"""The one place that uses Solara's private names."""

from collections.abc import Callable
from threading import Thread
from typing import Any

from solara.components.applayout import sidebar_portal
from solara.server import kernel_context


def use_inner_sidebar() -> list[Any]:
    """Return what the calling component's children put into `solara.Sidebar`, and keep it there."""
    return sidebar_portal.use_portal()


def in_this_page(function: Callable[[Any], None]) -> Callable[[Any], None]:
    """Return `function` bound to the page that is being served, so that any thread can call it."""
    context = kernel_context.get_current_context()

    def bound(value: Any) -> None:
        with context:
            function(value)

    return bound


def start_thread(work: Callable[[], None]) -> Thread:
    """Run `work` in a thread that outlives the page. Solara would tie it to the present one."""
    with kernel_context.without_context():
        thread = Thread(target=work, daemon=True)
    thread.start()
    return thread
