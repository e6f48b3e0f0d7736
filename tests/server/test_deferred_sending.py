import asyncio
import threading

import pytest

from robustkm.server import scheduling


@pytest.fixture
def loop(monkeypatch):
    loop, started = asyncio.new_event_loop(), threading.Event()
    monkeypatch.setattr(scheduling, "_event_loops", [loop])
    monkeypatch.setattr(scheduling, "_MAX_BLOCK_SECONDS", 30)
    loop.call_soon(started.set)
    (thread := threading.Thread(target=loop.run_forever)).start()
    started.wait()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def test_messages_are_sent_after_render_and_before_next_run(loop):
    sent = threading.Event()
    with scheduling.defer_message_sending():
        loop.call_soon_threadsafe(sent.set)
        assert not sent.wait(0.05)
    assert sent.is_set()


def test_slow_render_does_not_block_event_loop(loop, monkeypatch):
    monkeypatch.setattr(scheduling, "_MAX_BLOCK_SECONDS", 0.01)
    with scheduling.defer_message_sending():
        loop.call_soon_threadsafe((sent := threading.Event()).set)
        assert sent.wait(30)


def test_interrupted_render_does_not_block_event_loop(loop):
    with pytest.raises(ZeroDivisionError), scheduling.defer_message_sending():
        loop.call_soon_threadsafe((sent := threading.Event()).set)
        raise ZeroDivisionError
    assert sent.wait(10)
