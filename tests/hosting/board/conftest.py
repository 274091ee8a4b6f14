from contextlib import ExitStack

import pytest

from tests.support.board import hosted
from tests.support.board_parts import Mailbox, Toy, listening
from tests.support.postgres import postgres_server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def start(tmp_path):
    """Start a board for the toy task, on SQLite."""
    with ExitStack() as stack:

        def start(edits=None, strict=False, **defaults):
            return stack.enter_context(hosted(tmp_path, Toy(**defaults), edits=edits, strict=strict))

        yield start


@pytest.fixture(params=["sqlite", "postgresql"])
def start_on_each(request, start):
    """The same, once on each kind of database."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""

    def start_there(edits=None, **defaults):
        host = start({'database = ""': f'database = "{url}"', **(edits or {})}, **defaults)
        assert host.board.database.engine.name == request.param
        return host

    return start_there


@pytest.fixture
def mailbox():
    box = Mailbox()
    yield box
    box.stop()


@pytest.fixture
def open_page(browser):
    """Put a host on a socket, and open one of its pages in a browser that is 1280 px wide."""
    with ExitStack() as stack:

        def open_page(host, path="/"):
            url = stack.enter_context(listening(host.http.app))
            context = stack.enter_context(
                browser.new_context(base_url=url, viewport={"width": 1280, "height": 900})
            )
            page = context.new_page()
            page.goto(path)
            return page

        yield open_page
