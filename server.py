"""The ASGI application that wraps app.py, as `robustkm` starts it.

This file is beside app.py so that both use the configuration in .streamlit/.
"""

import streamlit as st
from starlette.middleware import Middleware

from robustkm.server.lifespan import manage_lifespan
from robustkm.server.middleware import CompressedAssetsMiddleware, HostCheckMiddleware

app = st.App(
    "app.py",
    lifespan=manage_lifespan,
    middleware=[Middleware(HostCheckMiddleware), Middleware(CompressedAssetsMiddleware)],
)
