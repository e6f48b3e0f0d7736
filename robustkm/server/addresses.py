"""The dashboard's URLs, determined without any network request."""

import os
import socket
from ipaddress import IPv4Address

import psutil
import streamlit as st

from robustkm.server.launcher import PUBLIC_URL_VARIABLE

WILDCARD_ADDRESSES = ("0.0.0.0", "::", None)
# Prefixes of network interface names on Linux, macOS and Windows.
_WIRELESS_PREFIXES = ("wl", "wi-fi", "wifi", "en0")
_VIRTUAL_PREFIXES = (
    *("docker", "br-", "bridge", "veth", "virbr", "lxc", "lxd", "podman", "cni"),
    *("vmnet", "vmware", "vbox", "virtualbox", "tun", "utun", "tap", "wg", "tailscale", "zt"),
)


def get_local_url() -> str:
    """Return the URL for a browser on the server's machine."""
    address = st.get_option("server.address")
    return _build_url("127.0.0.1" if address in WILDCARD_ADDRESSES else address)


def is_server_shared() -> bool:
    """Return whether the server accepts connections from other machines under any host name."""
    listens_on_all_interfaces = st.get_option("server.address") in WILDCARD_ADDRESSES
    return listens_on_all_interfaces and "*" in st.get_option("server.allowedHosts")


def list_shared_urls() -> list[str]:
    """Return the URLs for other machines, most likely first, or none if the server is private."""
    if public_url := os.environ.get(PUBLIC_URL_VARIABLE):
        return [public_url]
    return [_build_url(address) for address in list_network_addresses()] if is_server_shared() else []


def list_network_addresses() -> list[str]:
    """Return this machine's IPv4 addresses: wireless, then wired, then VPN and virtual."""
    active_interfaces = {name for name, status in psutil.net_if_stats().items() if status.isup}
    addresses = [
        (name.lower(), IPv4Address(entry.address))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in active_interfaces and entry.family == socket.AF_INET
    ]
    addresses.sort(key=lambda pair: (pair[0].startswith(_VIRTUAL_PREFIXES), not pair[0].startswith(_WIRELESS_PREFIXES)))
    return [str(ip) for _, ip in addresses if not (ip.is_loopback or ip.is_link_local)]


def _build_url(host: str) -> str:
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    host = f"[{host}]" if ":" in host else host
    path = st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{host}:{st.get_option('server.port')}/{path}".rstrip("/")
