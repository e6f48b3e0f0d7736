from contextlib import contextmanager

from robustkm.dashboard import scheduling


class BusyQueueStub:
    """A queue that reports three runs ahead for two polls."""

    @contextmanager
    def acquire(self, on_wait):
        on_wait(3), on_wait(3)
        yield


def test_queued_client_gets_one_toast(open_app, monkeypatch):
    assert not open_app("data").toast
    monkeypatch.setattr(scheduling, "_PAGE_QUEUE", BusyQueueStub())
    monkeypatch.setattr(scheduling, "_TOAST_DELAY_SECONDS", -1)
    messages = [toast.value for toast in open_app("data").toast]
    assert messages == ["The server is busy, with 3 visitors ahead of you."]
