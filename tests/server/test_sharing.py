import socket
from types import SimpleNamespace

import pytest
import segno
import streamlit as st
from streamlit.testing.v1 import AppTest

from robustkm.server.addresses import list_network_addresses
from robustkm.server.lifespan import build_startup_message


@pytest.fixture(autouse=True)
def server_options(monkeypatch):
    overrides = {"server.address": "0.0.0.0", "server.allowedHosts": ["*"], "server.port": 8600}
    monkeypatch.setattr(st, "get_option", lambda key: overrides.get(key, st.config.get_option(key)))
    return overrides


@pytest.fixture
def mock_interfaces(monkeypatch):
    """A function that mocks the IPv4 address of each interface. Nothing is sent to them."""
    monkeypatch.delenv("ROBUSTKM_PUBLIC_URL", raising=False)

    def patch_interfaces(addresses, down=()):
        entries = {
            name: [
                SimpleNamespace(family=socket.AF_INET6, address="fe80::1"),
                SimpleNamespace(family=socket.AF_INET, address=address),
            ]
            for name, address in addresses.items()
        }
        statuses = {name: SimpleNamespace(isup=name not in down) for name in addresses}
        monkeypatch.setattr("psutil.net_if_addrs", lambda: entries)
        monkeypatch.setattr("psutil.net_if_stats", lambda: statuses)

    return patch_interfaces


def render_share_page():
    from robustkm.dashboard.components.share_dialog import render_share_button

    render_share_button("groups?sample=iris")


@pytest.mark.parametrize(
    ("virtual", "wired", "wireless"),
    [("docker0", "enp3s0", "wlp2s0"), ("utun3", "en5", "en0"), ("vEthernet (WSL)", "Ethernet", "Wi-Fi")],
)
def test_network_addresses_are_ordered_wireless_wired_virtual(mock_interfaces, virtual, wired, wireless):
    unreachable = {"lo": "127.0.0.1", "eth8": "169.254.3.3", "eth9": "192.0.2.9"}
    reachable = {virtual: "192.0.2.3", wired: "192.0.2.2", wireless: "192.0.2.1"}
    mock_interfaces(unreachable | reachable, down=["eth9"])
    assert list_network_addresses() == ["192.0.2.1", "192.0.2.2", "192.0.2.3"]


def test_startup_message_lists_shared_url_or_reports_no_network(mock_interfaces):
    mock_interfaces({"wlan0": "192.0.2.1"})
    assert "For everyone:     http://192.0.2.1:8600" in build_startup_message()
    mock_interfaces({"lo": "127.0.0.1"})
    assert "on no network" in build_startup_message()[1]


def test_share_dialog_shows_url_and_qr_code_of_view(mock_interfaces):
    mock_interfaces({"wlan0": "192.0.2.1"})
    app = AppTest.from_function(render_share_page).run().button(key="share").click().run()
    (html,) = (element.proto.body for element in app.get("html"))
    expected_qr_code = segno.make_qr("http://192.0.2.1:8600/groups?sample=iris")
    assert ">192.0.2.1:8600<" in html
    assert expected_qr_code.svg_data_uri(light="white", omitsize=True) in html


def test_share_button_is_hidden_on_loopback_address(mock_interfaces, server_options):
    mock_interfaces({"wlan0": "192.0.2.1"})
    server_options["server.address"] = "127.0.0.1"
    assert not AppTest.from_function(render_share_page).run().button
