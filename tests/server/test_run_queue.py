import threading

import pytest

from robustkm.server import scheduling


@pytest.fixture(autouse=True)
def short_poll_interval(monkeypatch):
    monkeypatch.setattr(scheduling, "_POLL_SECONDS", 0.01)


def test_runs_are_fifo_and_receive_queue_position():
    run_queue, completed, positions, threads = scheduling.RunQueue(time_slice_seconds=60), [], {}, []

    def enqueue_run(name, notified):
        with run_queue.acquire(lambda position: (positions.setdefault(name, position), notified.set())):
            completed.append(name)

    with run_queue.acquire(pytest.fail):
        for name in "abcd":
            threads.append(threading.Thread(target=enqueue_run, args=(name, notified := threading.Event())))
            threads[-1].start()
            assert notified.wait(30)
        assert not completed
    for thread in threads:
        thread.join()
    assert completed == list("abcd") and positions == {"a": 1, "b": 2, "c": 3, "d": 4}


def test_run_that_raises_while_waiting_does_not_block_queue():
    run_queue = scheduling.RunQueue(time_slice_seconds=60)
    with run_queue.acquire(pytest.fail), pytest.raises(ZeroDivisionError), run_queue.acquire(lambda position: 1 / 0):
        pass
    with run_queue.acquire(pytest.fail):
        pass


def test_run_exceeding_time_slice_continues_concurrently_with_next():
    run_queue, completed = scheduling.RunQueue(time_slice_seconds=0.01), []
    with run_queue.acquire(pytest.fail):
        with run_queue.acquire(lambda position: None):
            completed.append("second")
        completed.append("first")
    assert completed == ["second", "first"]


def test_expired_time_slice_causes_no_wait():
    run_queue = scheduling.RunQueue(time_slice_seconds=-1)
    with run_queue.acquire(pytest.fail), run_queue.acquire(pytest.fail):
        pass
