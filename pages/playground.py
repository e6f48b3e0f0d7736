"""Playground page: drag points and compare the plain and robust cluster centres."""

import streamlit as st

from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.pages.playground import render_playground

ensure_shell()
st.title("Drag a point, or click to add one", anchor=False)
render_playground()
st.caption(
    "A pull is how far a centre lies from where the same method, from the same starts, puts it "
    "without the outliers and your changes to the points. A square of the grid is 10 wide. The "
    "boxplots on the edges belong to the marked point's group."
)
