"""The lessons, the homework, the playground and Fig. 2. This package does not import Streamlit."""
