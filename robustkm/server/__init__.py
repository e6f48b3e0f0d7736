"""The web server: launcher, middleware, scheduling, memory limits and Streamlit internals."""
